# shellcheck shell=bash
# DevStack sources this file once for each phase, after Ironic's plug-in.

NETBOOT_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
NETBOOT_DROP_IN=$SYSTEMD_DIR/devstack@ir-cond.service.d/netboot.conf
NETBOOT_KEA_DROP_IN=$SYSTEMD_DIR/devstack@ir-kea.service.d/netboot.conf

# shellcheck source=SCRIPTDIR/lib/config
source "$NETBOOT_DIR/devstack/lib/config"

if is_ubuntu; then
    NETBOOT_KEA_PACKAGES=(kea-dhcp4-server kea-admin)
    NETBOOT_KEA_SERVICE=kea-dhcp4-server
else
    NETBOOT_KEA_PACKAGES=(kea kea-hooks)
    NETBOOT_KEA_SERVICE=kea-dhcp4
fi

function netboot_install {
    setup_develop "$NETBOOT_DIR"
    if netboot_uses_kea; then
        install_package "${NETBOOT_KEA_PACKAGES[@]}"
        sudo systemctl disable --now "$NETBOOT_KEA_SERVICE"
        netboot_extend_apparmor
    fi
}

# Ubuntu's profile keeps Kea to the package's folders, and has a file for more.
function netboot_extend_apparmor {
    local profile=/etc/apparmor.d/usr.sbin.kea-dhcp4
    local additions=/etc/apparmor.d/local/usr.sbin.kea-dhcp4
    local rule="$NETBOOT_KEA_DIR/{,**} rwk,"
    if [[ -f $profile ]] && ! grep -qsxF "$rule" "$additions"; then
        echo "$rule" | sudo tee -a "$additions"
        sudo apparmor_parser --replace "$profile"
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
    if [[ $IRONIC_DHCP_PROVIDER == kea ]]; then
        recreate_database kea
        netboot_kea init-db
    fi
}

# Kea needs its interface, which Ironic's plug-in may only just have made.
function netboot_start_kea {
    local config=$NETBOOT_KEA_DIR/kea-dhcp4.conf
    sudo install -d -m 750 -o "$STACK_USER" "$NETBOOT_KEA_DIR"
    netboot_kea_config >"$config"
    netboot_kea_drop_in | sudo install -D -m 644 /dev/stdin "$NETBOOT_KEA_DROP_IN"
    run_process ir-kea "/usr/sbin/kea-dhcp4 -c $config"
}

if is_service_enabled ir-api ir-cond; then
    case "$1/${2:-}" in
    stack/pre-install)
        netboot_check_settings || die $LINENO "Kea's network is not set"
        ;;
    stack/install)
        netboot_install
        ;;
    stack/post-config)
        netboot_configure
        ;;
    stack/extra)
        if netboot_uses_kea; then
            netboot_start_kea
        fi
        ;;
    unstack/*)
        stop_process ir-kea
        # The next stack may be one without this plug-in.
        sudo rm -f "$NETBOOT_DROP_IN" "$(netboot_conf_dir)/netboot.conf"
        ;;
    clean/*)
        sudo rm -rf "$NETBOOT_KEA_DIR" "$NETBOOT_KEA_DROP_IN"
        ;;
    esac
fi
