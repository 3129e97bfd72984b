"""DICOM, through pydicom. Everything here runs in a worker: see ``inputs.isolation``."""
