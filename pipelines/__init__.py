"""exobeam's jobs, one module or subpackage each. `running` holds the code that launches their pipelines."""
