"""All that the pages may import, by topic. It is private, like every submodule.

Its functions run through the backend, and the library and the command line call the same ones.
"""
