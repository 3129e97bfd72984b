"""The app's queue, cache, uploads and access, around the library, which never imports it."""
