"""The parts of the benchmark. Each module has `run(options: Options) -> list[Table]`."""
