"""Typed settings, their presets, and the dataset manifest."""

from exobeam.configs.loading import Config, load_settings, preset_names
from exobeam.configs.settings import Settings

__all__ = ["Config", "Settings", "load_settings", "preset_names"]
