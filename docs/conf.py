"""Sphinx settings for `make docs`: the manual and the API reference as one site, in build/site."""

from protocol_audit import __version__

project = "protocol-audit"
release = __version__

# The source folder is the repository's root, so that the links which work on GitHub work here too.
root_doc = "docs/index"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "docs/*",
    "benchmarks/*.md",
    "data/*/*.md",
    "examples/**.md",
    "reports/**.md",
]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
# Pygments cannot lex every transcript of a terminal, which is no fault of the page.
suppress_warnings = ["misc.highlighting_failure"]

default_role = "code"  # Docstrings write names in single backticks, as Markdown does.
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
napoleon_use_ivar = True
maximum_signature_line_length = 90
python_use_unqualified_type_names = True

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False


def skip_scikit_learn(app, what, name, member, skip, options):
    """scikit-learn adds methods to every estimator, and documents them in its own manual."""
    return True if (getattr(member, "__module__", None) or "").startswith("sklearn") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learn)
