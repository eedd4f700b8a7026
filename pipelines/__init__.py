"""The jobs: one module or subpackage each, over what `running` shares between them."""
