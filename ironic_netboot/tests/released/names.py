"""A release's public Python names, and whether they still work.

``names.json`` lists its functions and classes with their parameters, and
``members.json`` its methods and constants. A constant has ``null``.
"""

import ast
import inspect
import json
import pathlib
import pkgutil
import sys

from ironic_netboot.tests import released

# These need Neutron, whose options clash with Ironic's in one process.
_OF_NEUTRON = (
    'ironic_netboot.neutron.dhcp:',
    'ironic_netboot.neutron.seams:',
    'ironic_netboot.lab.neutron.',
)


def modules(package):
    """Yield the name and the syntax tree of each module in a package's folder."""
    for path in sorted(package.rglob('*.py')):
        parts = path.relative_to(package.parent).with_suffix('').parts
        yield '.'.join(parts).removesuffix('.__init__'), ast.parse(path.read_bytes())


def _public(body):
    """Yield each public name that these statements define, with its statement."""
    for node in body:
        targets = getattr(node, 'targets', [])
        if isinstance(node, ast.AnnAssign) and node.value:
            targets = [node.target]
        found = [each.id for each in targets if isinstance(each, ast.Name)]
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found = [node.name]
        yield from ((name, node) for name in found if not name.startswith('_'))


def members(package):
    found = {}
    for module, tree in modules(package):
        # Importing wsgi.py starts the application.
        if module.startswith(('ironic_netboot.tests', 'ironic_netboot.wsgi')):
            continue
        for name, node in _public(tree.body):
            if isinstance(node, ast.ClassDef):
                for member, method in _public(node.body):
                    if isinstance(method, ast.FunctionDef):
                        arguments = method.args.args + method.args.kwonlyargs
                        found[f'{module}:{name}.{member}'] = [
                            each.arg
                            for each in arguments
                            if each.arg not in ('self', 'cls')
                        ]
            elif not isinstance(node, ast.FunctionDef):
                found[f'{module}:{name}'] = None
    return found


def listed(of_neutron):
    return {
        name: parameters
        for release in released.RELEASES
        for file in ('names.json', 'members.json')
        for name, parameters in json.loads(
            pathlib.Path(released.HERE, release, file).read_text()
        ).items()
        if name.startswith(_OF_NEUTRON) == of_neutron
    }


def fault(name, parameters):
    """Return why a call that was written for the release would fail, or None."""
    try:
        value = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        return str(error)
    if not callable(value):
        return 'it cannot be called' if parameters else None
    # Exceptions, enumerations and protocols have no parameters of their own.
    if parameters is None or (not parameters and inspect.isclass(value)):
        return None
    # oslo.messaging's decorator hides an RPC method's signature in a closure.
    if value.__module__.startswith('oslo_messaging'):
        value = inspect.getclosurevars(value).nonlocals['func']
    now = [
        each
        for each in inspect.signature(value).parameters.values()
        if each.name != 'self' or 'self' in parameters
        if each.name in parameters
        or each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    kept, added = now[: len(parameters)], now[len(parameters) :]
    if [each.name for each in kept] != parameters:
        return f'it takes {[each.name for each in now]}, not {parameters}'
    if required := [each.name for each in added if each.default is each.empty]:
        return f'it now also needs {required}'
    return None


def main(project):
    """Print the fault of each name, in a process that loads only one project."""
    of_neutron = project == 'neutron'
    if not of_neutron:
        # As in every service, Ironic first picks the backend of oslo.service.
        import ironic.command  # noqa: F401
    names = listed(of_neutron)
    print(json.dumps({name: fault(name, names[name]) for name in names}))


if __name__ == '__main__':
    main(*sys.argv[1:])
