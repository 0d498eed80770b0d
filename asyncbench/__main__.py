import atexit
import gc


def start() -> None:
    """The command line, in a process of its own."""
    # Collecting during the imports and at the exit finds nothing, in an eighth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from asyncbench.cli import main

    main()


if __name__ == "__main__":
    start()
