"""Turns what users type (a config file, root URLs, a list of sites) into checked Settings."""

from webcore.config.loading import check_settings, load_config
from webcore.config.site_lists import read_sites
from webcore.config.sites import Site

__all__ = ["Site", "check_settings", "load_config", "read_sites"]
