"""An opinion at every position. A lesion model is segmentation with two classes."""
