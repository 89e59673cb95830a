from importlib import metadata

# First of all: without it oslo.service asks for eventlet.
import ironic.command  # noqa: F401

project = 'ironic-netboot'
release = version = metadata.version(project)

extensions = ['oslo_config.sphinxext', 'oslo_policy.sphinxext', 'reno.sphinxext']
highlight_language = 'text'
html_show_copyright = False
html_theme_options = {'page_width': '1100px'}
