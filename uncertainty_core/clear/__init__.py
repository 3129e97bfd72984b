"""CLEAR (Barker, Bethell and Gerasimou): latent geometry, conflict and calibration.

Everything here works on float64 tensors in main memory: the vectors are small, and not every
accelerator has float64.
"""
