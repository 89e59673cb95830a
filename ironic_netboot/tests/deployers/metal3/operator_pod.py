"""The pod that the operator makes of an ``Ironic`` resource that has TLS.

The operator itself is not run. This follows its pkg/ironic/containers.go, for the
fields that the recipe and the tests use.
"""


def _secret(name: str, secret: str) -> dict:
    return {'name': name, 'secret': {'secretName': secret}}


def _container(spec: dict, name: str, env: dict, mounts: dict) -> dict:
    return {
        'name': name,
        'image': spec['images']['ironic'],
        'command': [f'/bin/run{name}'],
        'env': [{'name': key, 'value': str(value)} for key, value in env.items()],
        'volumeMounts': [{'mountPath': k, 'name': v} for k, v in mounts.items()],
        'securityContext': {
            'runAsUser': 997,
            'runAsGroup': 994,
            'capabilities': {'drop': ['ALL']},
        },
    }


def pod(spec: dict, htpasswd: str) -> dict:
    """``spec`` has the schema's defaults. Its API's secret is called ``ironic-api``."""
    ports = spec['networking']
    common = {
        'PROVISIONING_INTERFACE': ports['interface'],
        'LISTEN_ALL_INTERFACES': 'true',
        'IRONIC_LISTEN_PORT': ports['apiPort'],
        'IRONIC_ACCESS_PORT': ports['apiPort'],
        'HTTP_PORT': ports['imageServerPort'],
        'VMEDIA_TLS_PORT': ports['imageServerTLSPort'],
        'IRONIC_PRIVATE_PORT': 'unix',
        'IRONIC_REVERSE_PROXY_SETUP': 'true',
    }
    own = {
        'IRONIC_JSON_RPC_PORT': ports['rpcPort'],
        'IRONIC_CACERT_FILE': '/certs/ironic/ca.crt',
    }
    volumes = [
        {'name': 'shared', 'emptyDir': {}},
        _secret('tls', spec['tls']['certificateName']),
    ]
    mounts = {'/shared': 'shared', '/certs/ironic': 'tls', '/certs/vmedia': 'tls'}
    if spec.get('highAvailability'):
        own |= {
            'IRONIC_DEPLOYMENT': 'Conductor',
            'IRONIC_EXPOSE_JSON_RPC': 'true',
            'IRONIC_HTPASSWD': htpasswd,
            'IRONIC_USE_MARIADB': 'true',
            'IRONIC_SKIP_DBSYNC': 'true',
            'MARIADB_HOST': spec['database']['host'],
            'MARIADB_DATABASE': spec['database']['name'],
        }
        volumes.append(_secret('api', 'ironic-api'))
        volumes.append(_secret('database', spec['database']['credentialsName']))
        mounts |= {'/auth/ironic-rpc': 'api', '/auth/mariadb': 'database'}
    if trusted := spec['tls'].get('trustedCA'):
        own['WEBSERVER_CACERT_FILE'] = f'/certs/ca/trusted/{trusted["key"]}'
        volumes.append(_secret('trusted', trusted['name']))
        mounts['/certs/ca/trusted'] = 'trusted'
    for each in spec['extraConfig']:
        own[f'OS_{each["group"]}__{each["name"]}'.upper()] = each['value']

    containers = [
        _container(spec, 'ironic', common | own, mounts),
        _container(spec, 'httpd', common | {'IRONIC_HTPASSWD': htpasswd}, mounts),
    ]
    if dhcp := ports.get('dhcp'):
        pool = {'DHCP_RANGE': f'{dhcp["rangeBegin"]},{dhcp["rangeEnd"]}'}
        dnsmasq = _container(spec, 'dnsmasq', common | pool, {})
        added = ['NET_ADMIN', 'NET_BIND_SERVICE', 'NET_RAW']
        dnsmasq['securityContext']['capabilities']['add'] = added
        containers.append(dnsmasq)
    return {'containers': containers, 'volumes': volumes}


def database_job(spec: dict) -> dict:
    """The pod that makes the tables before Ironic starts. It gets no extraConfig."""
    env = {
        'IRONIC_USE_MARIADB': 'true',
        'MARIADB_HOST': spec['database']['host'],
        'MARIADB_DATABASE': spec['database']['name'],
        'PROVISIONING_IP': '127.0.0.1',
    }
    mounts = {'/auth/mariadb': 'database'}
    return {
        'containers': [_container(spec, 'database-upgrade', env, mounts)],
        'volumes': [_secret('database', spec['database']['credentialsName'])],
    }
