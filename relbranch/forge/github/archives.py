from relbranch.forge.archives import download_archive

__all__ = ["download_archive"]
