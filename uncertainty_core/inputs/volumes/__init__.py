"""Scans: which volumes some files hold, and their voxels in axial order."""
