"""A job of one dataset, with random shots."""

CONCURRENCY = 64

_JOB = """
repeats = {repeats}
[providers.lab]
base_url = "{url}"
concurrency = {concurrency}
stream = {stream}
{model_tables}
[datasets.easy]
task = "algebra"
depth = 1
prob = 6
size = {size}
[[grid]]
models = {names}
datasets = ["easy"]
prompts = ["pv1"]
strategies = {strategies}
shots = {shots}
"""


def write_job(folder, url, size, models=1, **changes):
    folder.mkdir()
    settings = {
        "concurrency": CONCURRENCY,
        "shots": 10,
        "repeats": 1,
        "stream": "true",
        "strategies": ["random"],
    } | changes
    names = ["simulated", *(f"other-{number}" for number in range(1, models))]
    tables = (f'[models.{name}]\nprovider = "lab"\nmodel = "{name}"' for name in names)
    settings |= {"names": names, "model_tables": "\n".join(tables)}
    (folder / "job.toml").write_text(_JOB.format(url=url, size=size, **settings))
    return folder / "job.toml"
