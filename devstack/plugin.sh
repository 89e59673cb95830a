# shellcheck shell=bash
# DevStack sources this file once for each phase, after Ironic's plug-in.

NETBOOT_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
NETBOOT_DROP_IN=$SYSTEMD_DIR/devstack@ir-cond.service.d/netboot.conf
NETBOOT_KEA_DROP_IN=$SYSTEMD_DIR/devstack@ir-kea.service.d/netboot.conf
NETBOOT_KEA_COMMAND="/usr/sbin/kea-dhcp4 -c $NETBOOT_KEA_DIR/kea-dhcp4.conf"

# shellcheck source=SCRIPTDIR/lib/config
source "$NETBOOT_DIR/devstack/lib/config"
# shellcheck source=SCRIPTDIR/lib/apparmor
source "$NETBOOT_DIR/devstack/lib/apparmor"

if is_ubuntu; then
    NETBOOT_KEA_PACKAGES=(kea-dhcp4-server kea-admin)
    NETBOOT_KEA_SERVICE=kea-dhcp4-server
else
    NETBOOT_KEA_PACKAGES=(kea kea-hooks)
    NETBOOT_KEA_SERVICE=kea-dhcp4
fi

function netboot_runs_kea {
    netboot_uses_kea && is_service_enabled ir-kea
}

function netboot_install {
    setup_develop "$NETBOOT_DIR"
    if netboot_uses_kea; then
        install_package "${NETBOOT_KEA_PACKAGES[@]}"
        sudo systemctl disable --now "$NETBOOT_KEA_SERVICE"
        netboot_each_profile netboot_extend_profile
    fi
}

# Ironic's plug-in starts the services in the next phase, before this one's turn.
function netboot_configure {
    local options
    options=$(netboot_conf_dir)/netboot.conf
    sudo install -d -o "$STACK_USER" "$(netboot_conf_dir)"
    (
        # The database's URL holds a password.
        set +o xtrace
        umask 077
        netboot_ironic_options "$(database_connection_url kea)" >"$options"
    )
    netboot_conductor_drop_in | sudo install -D -m 644 /dev/stdin "$NETBOOT_DROP_IN"
    # The database is the primary host's, as Ironic's is.
    if [[ $IRONIC_DHCP_PROVIDER == kea && ${HOST_TOPOLOGY_ROLE:-} != subnode ]]; then
        recreate_database kea
        netboot_kea init-db
    fi
    if netboot_runs_kea; then
        netboot_free_dhcp_port
        netboot_start_kea_with_conductor
    fi
}

# Ironic's plug-in installs libvirt. The dnsmasq of its network "default" takes port
# 67 on all addresses, and Ironic's VMs are on another network.
function netboot_free_dhcp_port {
    local virsh=(sudo virsh --connect qemu:///system)
    if "${virsh[@]}" net-list --name 2>/dev/null | grep -x default; then
        "${virsh[@]}" net-autostart --disable default
        "${virsh[@]}" net-destroy default
    fi
}

# Within one phase, Ironic's plug-in makes its networks, starts the conductor and
# waits for its nodes to be cleaned. They need DHCP before this one's turn comes.
function netboot_start_kea_with_conductor {
    local unit=devstack@ir-kea.service
    sudo install -d -m 750 -o "$STACK_USER" "$NETBOOT_KEA_DIR"
    netboot_kea_config >"$NETBOOT_KEA_DIR/kea-dhcp4.conf"
    netboot_kea_drop_in | sudo install -D -m 644 /dev/stdin "$NETBOOT_KEA_DROP_IN"
    printf '[Unit]\nWants=%s\n' "$unit" | sudo tee -a "$NETBOOT_DROP_IN"
    write_user_unit_file "$unit" "$NETBOOT_KEA_COMMAND" "" "$STACK_USER"
    # stop_process passes over a unit that is not enabled.
    $SYSTEMCTL enable "$unit"
}

# The sections of local.conf that change ironic.conf have been merged by now.
function netboot_restart_kea {
    netboot_kea_config >"$NETBOOT_KEA_DIR/kea-dhcp4.conf"
    stop_process ir-kea
    run_process ir-kea "$NETBOOT_KEA_COMMAND"
    # A Kea that cannot open its socket keeps trying, and looks healthy to systemd.
    test_with_retry "sudo ss -Hlunp sport = :67 | grep kea-dhcp4" \
        "Kea does not listen on $NETBOOT_KEA_INTERFACE: see journalctl -u devstack@ir-kea" \
        "$SERVICE_TIMEOUT"
}

function netboot_unstack {
    stop_process ir-kea
    # The next stack may be one without this plug-in.
    sudo rm -f "$NETBOOT_DROP_IN" "$(netboot_conf_dir)/netboot.conf"
    $SYSTEMCTL daemon-reload
}

function netboot_clean {
    sudo rm -rf "$NETBOOT_KEA_DIR" "$NETBOOT_KEA_DROP_IN"
    netboot_each_profile netboot_restore_profile
}

if is_service_enabled ir-api ir-cond; then
    case "$1/${2:-}" in
    stack/pre-install)
        [[ -n ${IRONIC_CONF_FILE:-} ]] ||
            die $LINENO "In local.conf, enable the plug-in ironic before ironic-netboot"
        netboot_check_settings || die $LINENO "Kea's network is not set"
        ;;
    stack/install)
        netboot_install
        ;;
    stack/post-config)
        netboot_configure
        ;;
    stack/extra)
        if netboot_runs_kea; then
            netboot_restart_kea
        fi
        ;;
    unstack/*)
        netboot_unstack
        ;;
    clean/*)
        netboot_clean
        ;;
    esac
fi
