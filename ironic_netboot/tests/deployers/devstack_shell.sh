# shellcheck shell=bash disable=SC1090,SC1091,SC2034
# Source this as the user stack, to get the shell in which stack.sh runs plug-ins,
# as it is after the phase pre-install.

set -o errexit
TOP_DIR=/opt/stack/devstack
FILES=$TOP_DIR/files
LOCAL_HOSTNAME=$(hostname -s)
PATH=$PATH:/usr/sbin
cd "$TOP_DIR"

source functions
GetDistro
extract_localrc_section local.conf localrc .localrc.auto
source stackrc
SSL_BUNDLE_FILE=$DATA_DIR/ca-bundle.pem
fetch_plugins
run_phase override_defaults
for library in database rpc_backend apache tls keystone nova neutron; do
    source "lib/$library"
done
run_phase source
initialize_database_backends
define_database_baseurl
setup_devstack_virtualenv
# The first phase reads Ironic's library, which would download boot loaders.
OFFLINE=True run_phase stack pre-install
set +o xtrace

# Takes the name of one plug-in, and a phase.
function run_phase_of {
    DEVSTACK_PLUGINS=$1 run_phase "${@:2}"
}
