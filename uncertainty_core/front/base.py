"""Errors, paths and access. This module alone imports no torch."""

from uncertainty_core.backend.access import ACCESS, Access, is_loopback
from uncertainty_core.errors import InputError, counted, taking_notes
from uncertainty_core.files import unused
from uncertainty_core.locations import app_root
from uncertainty_core.markdown import escape
from uncertainty_core.progress import Progress, renamed
