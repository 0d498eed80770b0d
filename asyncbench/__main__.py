import gc


def start() -> None:
    """The command line, in a process of its own."""
    # By default, the collector goes over the imports and the calls in flight again and again.
    gc.set_threshold(50_000)
    from asyncbench.cli import main

    main()


if __name__ == "__main__":
    start()
