"""Sphinx's settings. build.py gathers the pages that they apply to."""

from pathlib import Path

project = html_title = "autograd-core"
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "examples/*.md", "notebooks/*", "reference/*"]
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]

myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
nb_execution_mode = "off"
nb_merge_streams = True

smartquotes_action = "D"  # only dashes, so that "relu" can be copied into code
default_role = "code"
autodoc_typehints = "none"  # unions and overloads would bury the arguments
autodoc_preserve_defaults = True
autosummary_generate = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
copybutton_exclude = ".linenos, .gp, .go"  # prompts and output

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_copy_source = html_show_copyright = False
mathjax_path = "tex-svg-full.js"  # build.py puts it in the site, to need no other host
