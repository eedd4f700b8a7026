"""The jobs. Each is one function of `exobeam`, and one command.

These arguments and errors are the same in each job that has them, unless it says otherwise.

Args:
    events: the event table; the setting `paths.events` by default.
    stars: a file that lists star ids, or any table with a column of them; the setting `paths.stars` by
        default. With neither, every star under `data_dir` is searched.
    data_dir: the folder of light curves, in any layout; the setting `paths.data_dir` by default.
    known: one or more tables of signals that are already known (TOI, KOI, TCE or your own), against
        which events are matched; the setting `paths.known` by default.
    stellar: a table of the stars' radius, temperature and log g, which overrides the values from other
        sources; the setting `paths.stellar` by default.
    pixels: a folder of pixel files and cutouts, for the test `pixel_offset`; the setting `paths.pixels` by
        default.
    neighbours: a table of nearby stars, with an id, a position and a magnitude for each; the setting
        `paths.neighbours` by default.
    model_dir: the folder, or one export, of the model that gives the scores; the built-in model by default.
    exporter: the name of the exporter whose newest export is used.
    config: a preset's name, a config file or `Settings`; the default settings if omitted.
    skip_missing: leave out stars that have no files, instead of counting them as failed.
    overwrite: also replace files in `output_dir` that another command or another program wrote.
    workers: the number of local processes (one per core by default), or the most Dataflow workers.
    beam_args: Beam's own flags, such as `--runner=DataflowRunner`.

Raises:
    InputError: a table, the model, the output or the settings cannot be used.
    IncompleteDatasetError: more stars failed than `output.max_failed_star_fraction` allows, or none
        gave a result.
    BusyError: another run is writing to the same output.
"""
