"""An MkDocs hook that lays the site out as the repository is, so that the same links work in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLISHED = ("README.md", "CHANGELOG.md", "docs/*.md", "docs/*.css", "docs/img/*", "examples/**/*")
KEPT_RESULTS = ("results/README.md", *(f"results/reference/*/*.{kind}" for kind in ("png", "pdf", "csv")))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Keep the theme's files, and add ours by their paths in the repository."""
    ours = [
        File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, config.use_directory_urls)
        for pattern in PUBLISHED + KEPT_RESULTS
        for path in sorted(ROOT.glob(pattern))
        if path.is_file() and "__pycache__" not in path.parts
    ]
    return Files([*(file for file in files if file.src_dir != config.docs_dir), *ours])
