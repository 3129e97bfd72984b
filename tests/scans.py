"""Small scans that the tests make for themselves, with an invented patient planted in them."""

import gzip
import io
import zipfile

import nibabel
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from tests.helpers import SAMPLES

PATIENT = {
    "PatientName": "Plantedsurname^Plantedgiven",
    "PatientID": "PID7731904",
    "PatientBirthDate": "19310417",
    "StudyDate": "20190823",
    "InstitutionName": "Plantedhospital",
}
SECRETS = [
    "plantedsurname",
    "plantedgiven",
    "pid7731904",
    "19310417",
    "20190823",
    "plantedhospital",
]
AXIAL = (1, 0, 0, 0, 1, 0)


def lopsided(shape=(10, 14, 6)):
    """An int16 volume in RAS order, brightest at the patient's right, anterior and superior."""
    x, y, z = np.indices(shape)
    noise = np.random.default_rng(0).integers(0, 20, shape)
    return (40 * x + 25 * y + 60 * z + noise).astype(np.int16)


def nifti(voxels, affine=None, kind=nibabel.Nifti1Image, packed=False, **fields):
    image = kind(voxels, np.eye(4) if affine is None else affine)
    for name, value in fields.items():
        image.header[name] = value
    return gzip.compress(image.to_bytes(), 1) if packed else image.to_bytes()


def dicom_dataset(pixels, photometric="MONOCHROME2", **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = uid.MRImageStorage, "MR"
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, 8 * pixels.itemsize)
    dataset.update(PATIENT | {"SeriesInstanceUID": "1.2.3"} | tags)
    return dataset


def saved(dataset):
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def dicom(pixels, photometric="MONOCHROME2", **tags):
    return saved(dicom_dataset(pixels, photometric, **tags))


def group(**sequences):
    """An item of a functional groups sequence, from each macro's attributes."""
    item = Dataset()
    for keyword, attributes in sequences.items():
        macro = Dataset()
        macro.update(attributes)
        setattr(item, keyword, [macro])
    return item


def series(ras, spacing=(1, 1, 1), sagittal=False, **tags):
    """The files of a volume whose RAS affine is diag(spacing), misleadingly named and numbered."""
    (dx, dy, dz), (right, front, top) = spacing, (np.array(ras.shape) - 1) * spacing
    count = ras.shape[0 if sagittal else 2]
    files = {}
    for index, number in enumerate(np.random.default_rng(1).permutation(count).tolist()):
        if sagittal:
            pixels, place = ras[index, ::-1, ::-1].T, [-index * dx, -front, top]
            plane = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "PixelSpacing": [dz, dy]}
        else:
            pixels, place = ras[::-1, ::-1, index].T, [-right, -front, index * dz]
            plane = {"ImageOrientationPatient": list(AXIAL), "PixelSpacing": [dy, dx]}
        own = {"ImagePositionPatient": [float(x) for x in place], "InstanceNumber": number}
        files[f"Plantedsurname/IM{number}"] = dicom(pixels, **plane | own | tags)
    return files


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def stacked(volume):
    return np.stack([image.pixels for image in volume.slices])


def shape_scan(pictures):
    """uint8 pictures as the axial slices of a volume in RAS order."""
    return np.stack(pictures).astype(np.int16).T[::-1, ::-1]


def head_slab(name="colin27-painted", slices=slice(26, 42, 2)):
    """A few slices of a sample head, in RAS order, and their affine."""
    image = nibabel.load(SAMPLES / f"{name}.nii.gz").slicer[:, :, slices]
    return np.asarray(image.dataobj).astype(np.int16), image.affine
