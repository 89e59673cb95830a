"""The one table of DHCP options. To add an option, add a row to ``V4`` or ``V6``::

    Row(72, 'www-server', ADDRESSES),

Three parts of the product read the table, and such a row is all that they need:

* the *provider*, which puts Ironic's options into Kea's host database;
* the *converter*, which reads dnsmasq's files;
* the *Neutron driver*, which reads a port's ``extra_dhcp_opts``.

All three take an option unless the fourth column says otherwise. The provider refuses
those that only Kea could check, as it does an option with no row: Kea stops answering
a host that has one malformed option. The other two take it and, like dnsmasq, guess
its type.
"""

from collections.abc import Iterable
import dataclasses
import enum

from ironic_netboot.kea import boot

__all__: list[str] = []


class Type(enum.Enum):
    """The form of an option's value."""

    ADDRESSES = 'a list of addresses'
    TEXT = 'text'
    DOMAINS = 'a list of domain names'
    TEXTS = 'a list of texts'
    TIME = 'a time'
    BYTE = 'a number of 8 bits'
    SHORT = 'a number of 16 bits'
    LONG = 'a number of 32 bits'
    HEX = 'octets'
    #: Not known. dnsmasq judges by the look of the value.
    ANY = 'any value'


#: The size of each type of number, in octets.
WIDTHS = {Type.BYTE: 1, Type.SHORT: 2, Type.LONG: 4}


class Taker(enum.Flag):
    """The parts of the product that let an operator set an option."""

    PROVIDER = enum.auto()
    CONVERTER = enum.auto()
    NEUTRON = enum.auto()


class Quirk(enum.Flag):
    """What is special about an option. A new row seldom needs any."""

    NONE = 0
    #: The provider keeps it in a field of ``reservations.Boot``, with checks of its
    #: own, and not among that boot's further options.
    BOOT = enum.auto()
    #: dnsmasq does not know the type, and judges by the look of the value. The
    #: converter and the Neutron driver then do the same.
    GUESS = enum.auto()
    #: Every Kea from 2.2 has a definition of this type for it, so the converter may
    #: write the value as readable text. Otherwise it writes hexadecimal.
    CSV = enum.auto()
    #: dnsmasq has a value of its own for it, which an empty value takes away.
    PRESET = enum.auto()
    #: Neutron's dnsmasq sends it even to a client that does not ask for it.
    UNASKED = enum.auto()
    #: dnsmasq knows the name in a ``dhcp-match``, but sends the option only by number.
    MATCH_ONLY = enum.auto()
    #: A list of routes, which the Neutron driver lets grow beyond 255 octets.
    ROUTES = enum.auto()


@dataclasses.dataclass(frozen=True)
class Shape:
    """The payloads that Kea sends unaltered. Others are refused."""

    #: A regular expression over the payload's bytes.
    pattern: bytes
    description: str


def _octets(count: int) -> Shape:
    return Shape(b'.{%d}' % count, '1 octet' if count == 1 else f'{count} octets')


@dataclasses.dataclass(frozen=True)
class Row:
    """One option, or a range of options that are all alike."""

    code: int | range
    #: As in dnsmasq's ``option:NAME``, in lower case. Empty if it has only a number.
    name: str = ''
    type: Type = Type.ANY
    takers: Taker = Taker.PROVIDER | Taker.CONVERTER | Taker.NEUTRON
    quirks: Quirk = Quirk.NONE
    #: By default a number must have its type's size, and anything else passes.
    shape: Shape | None = None
    #: Why the Neutron driver refuses it. By default: the DHCP protocol itself uses it.
    why: str = ''

    def __post_init__(self) -> None:
        if self.is_further_option and self.type is Type.TEXTS:
            raise ValueError(
                f'the provider cannot check {self.type.value}, so the takers of '
                f'option {self.code} must be NO_PROVIDER'
            )

    @property
    def is_further_option(self) -> bool:
        """Whether the provider may put it into ``reservations.Boot.options``."""
        return Taker.PROVIDER in self.takers and Quirk.BOOT not in self.quirks

    @property
    def dnsmasq_type(self) -> Type:
        return Type.ANY if Quirk.GUESS in self.quirks else self.type

    @property
    def kea_shape(self) -> Shape | None:
        width = WIDTHS.get(self.dnsmasq_type)
        return self.shape or (_octets(width) if width else None)


# Short names, so that a row fits on a line.
ADDRESSES, TEXT, DOMAINS, TEXTS = Type.ADDRESSES, Type.TEXT, Type.DOMAINS, Type.TEXTS
TIME, BYTE, SHORT, LONG, ANY = Type.TIME, Type.BYTE, Type.SHORT, Type.LONG, Type.ANY
PROVIDER, CONVERTER, NEUTRON = Taker.PROVIDER, Taker.CONVERTER, Taker.NEUTRON
# The converter leaves out what Kea fills in itself or needs a definition of.
ALL, NO_PROVIDER, NOBODY = PROVIDER | CONVERTER | NEUTRON, CONVERTER | NEUTRON, Taker(0)
BOOT, GUESS, CSV, PRESET = Quirk.BOOT, Quirk.GUESS, Quirk.CSV, Quirk.PRESET
UNASKED, MATCH_ONLY, ROUTES = Quirk.UNASKED, Quirk.MATCH_ONLY, Quirk.ROUTES

_FROM_SUBNET = "Kea takes it from the subnet, and ignores a port's"
_NESTED = 'Kea drops or rewrites the options inside it'
_NO_ENTERPRISE = 'dnsmasq writes no enterprise number, and Kea needs one'

_ONE_NAME = Shape(rb'[^\0]+\0', 'one domain name')
# Kea cannot split these options, and then fails to write the whole answer.
_UNSPLIT = Shape(rb'.{1,253}', 'up to 253 octets')
_FLAG = Shape(rb'[\0\1]', '0 or 1')
# A prefix length, the octets that it needs, and a router.
_CLASSLESS = Shape(
    rb'(?=.{1,253}\Z)(?:(?:\0|[\x01-\x08].|[\x09-\x10]..|[\x11-\x18]...|[\x19-\x20]....)'
    rb'....)+',
    'up to 253 octets of routes, each a prefix and a router,',
)
_SLP_AGENTS = Shape(rb'.(?:.{4})+', '1 octet and addresses')
_6RD = Shape(rb'.{18}(?:.{4})+', '18 octets and addresses')
_NTP = Shape(rb'(?:\0[\x01\x02]\0\x10.{16}|\0\x03..[^\0]+\0)+', 'addresses or names')

V4 = (
    Row(1, 'netmask', ADDRESSES, NOBODY, why=_FROM_SUBNET),
    Row(2, 'time-offset', LONG),
    Row(3, 'router', ADDRESSES, ALL, CSV | PRESET),
    Row(4, '', ADDRESSES, ALL, GUESS),  # time servers
    Row(6, 'dns-server', ADDRESSES, ALL, CSV | PRESET),
    Row(7, 'log-server', ADDRESSES, ALL, CSV),
    Row(9, 'lpr-server', ADDRESSES, ALL, CSV),
    Row(12, 'hostname', TEXT, ALL, CSV | PRESET | MATCH_ONLY),
    Row(13, 'boot-file-size', SHORT),
    Row(15, 'domain-name', TEXT, ALL, CSV | PRESET),
    Row(16, 'swap-server', ADDRESSES, ALL, CSV, _octets(4)),
    Row(17, 'root-path', TEXT, ALL, CSV),
    Row(18, 'extension-path', TEXT, ALL, CSV),
    Row(19, 'ip-forward-enable', BYTE, shape=_FLAG),
    Row(20, 'non-local-source-routing', BYTE, shape=_FLAG),
    Row(21, 'policy-filter', ADDRESSES, ALL, CSV),
    Row(22, 'max-datagram-reassembly', SHORT),
    Row(23, 'default-ttl', BYTE),
    Row(24, '', ANY, NO_PROVIDER, shape=_octets(4)),  # path MTU time-out
    Row(25, '', ANY, NO_PROVIDER, shape=_UNSPLIT),  # path MTU plateaus
    Row(26, 'mtu', SHORT, ALL, UNASKED),
    Row(27, 'all-subnets-local', BYTE, shape=_FLAG),
    Row(
        28,
        'broadcast',
        ADDRESSES,
        ALL,
        CSV | PRESET | UNASKED | MATCH_ONLY,
        _octets(4),
    ),
    Row(29, '', ANY, NO_PROVIDER, shape=_FLAG),  # mask discovery
    Row(30, '', ANY, NO_PROVIDER, shape=_FLAG),  # mask supplier
    Row(31, 'router-discovery', BYTE, shape=_FLAG),
    Row(32, 'router-solicitation', ADDRESSES, ALL, CSV, _octets(4)),
    Row(33, 'static-route', ADDRESSES, ALL, CSV),
    Row(34, 'trailer-encapsulation', BYTE, shape=_FLAG),
    Row(35, 'arp-timeout', LONG),
    Row(36, 'ethernet-encap', BYTE, shape=_FLAG),
    Row(37, 'tcp-ttl', BYTE),
    Row(38, 'tcp-keepalive', LONG),
    Row(39, '', ANY, NO_PROVIDER, shape=_FLAG),  # TCP keepalive garbage
    Row(40, 'nis-domain', TEXT, ALL, CSV),
    Row(41, 'nis-server', ADDRESSES, ALL, CSV),
    Row(42, 'ntp-server', ADDRESSES, ALL, CSV),
    Row(43, '', ANY, shape=_UNSPLIT),  # vendor's options
    Row(44, 'netbios-ns', ADDRESSES, ALL, CSV),
    Row(45, 'netbios-dd', ADDRESSES, ALL, CSV),
    Row(46, 'netbios-nodetype', BYTE),
    Row(47, 'netbios-scope', ANY, NO_PROVIDER),
    Row(48, 'x-windows-fs', ADDRESSES, ALL, CSV),
    Row(49, 'x-windows-dm', ADDRESSES, ALL, CSV),
    Row(range(50, 56), '', ANY, NOBODY),  # lease time, message type and their kin
    Row(56, '', ANY, NO_PROVIDER),  # message
    Row(57, '', ANY, NOBODY),  # largest message
    Row(58, 't1', TIME, NOBODY, why=_FROM_SUBNET),
    Row(59, 't2', TIME, NOBODY, why=_FROM_SUBNET),
    Row(60, 'vendor-class', ANY, ALL, BOOT),  # the provider takes only HTTPClient
    Row(61, '', ANY, NOBODY),  # client id
    Row(64, 'nis+-domain', TEXT, ALL, CSV),
    Row(65, 'nis+-server', ADDRESSES, ALL, CSV),
    Row(66, 'tftp-server', TEXT, ALL, BOOT | CSV),
    Row(67, 'bootfile-name', TEXT, ALL, BOOT | CSV),
    Row(68, 'mobile-ip-home', ADDRESSES, ALL, CSV),
    Row(69, 'smtp-server', ADDRESSES, ALL, CSV),
    Row(70, 'pop3-server', ADDRESSES, ALL, CSV),
    Row(71, 'nntp-server', ADDRESSES, ALL, CSV),
    Row(74, 'irc-server', ADDRESSES, ALL, CSV),
    Row(77, 'user-class', ANY, NO_PROVIDER),
    Row(78, '', ANY, NO_PROVIDER, shape=_SLP_AGENTS),
    Row(79, '', ANY, NO_PROVIDER, shape=_UNSPLIT),  # SLP scopes
    Row(80, 'rapid-commit', ANY, NOBODY),
    Row(81, '', ANY, NOBODY),  # client's FQDN
    Row(82, '', ANY, NOBODY),  # relay's information
    Row(range(90, 93), '', ANY, CONVERTER),  # authentication and lease queries
    Row(93, 'client-arch', SHORT, NO_PROVIDER, shape=_UNSPLIT),
    Row(94, 'client-interface-id', ANY, NO_PROVIDER, shape=_octets(3)),
    Row(97, 'client-machine-id', ANY, NO_PROVIDER),
    Row(100, 'posix-timezone', TEXT, ALL, CSV),
    Row(101, 'tzdb-timezone', TEXT, ALL, CSV),
    Row(108, 'ipv6-only', LONG),
    Row(114, '', TEXT, ALL, GUESS),  # captive portal
    Row(116, '', ANY, NO_PROVIDER, shape=_octets(1)),  # auto-configuration
    Row(117, '', ANY, NO_PROVIDER, shape=_UNSPLIT),  # order of name services
    Row(118, '', ANY, CONVERTER),  # subnet selection
    Row(119, 'domain-search', DOMAINS),
    Row(120, 'sip-server', ANY),
    Row(121, 'classless-static-route', ANY, ALL, ROUTES, _CLASSLESS),
    Row(122, '', ANY, CONVERTER, why=_NESTED),  # CableLabs
    Row(124, '', ANY, NO_PROVIDER, shape=_UNSPLIT),  # vendors' classes
    Row(125, 'vendor-id-encap', ANY, NOBODY, why=_NESTED),
    Row(137, '', ANY, NO_PROVIDER, shape=_ONE_NAME),  # LoST server
    Row(143, '', ANY, NO_PROVIDER, shape=_UNSPLIT),  # SZTP redirect
    Row(150, 'tftp-server-address', ADDRESSES, ALL, BOOT),
    Row(range(152, 156), '', ANY, NO_PROVIDER, shape=_octets(4)),  # lease queries
    Row(range(156, 158), '', ANY, NO_PROVIDER, shape=_octets(1)),  # lease queries
    Row(159, '', ANY, NO_PROVIDER, shape=_octets(4)),  # port parameters
    Row(209, '', TEXT, ALL, GUESS),  # PXELINUX's file
    Row(210, '', TEXT, ALL, GUESS),  # PXELINUX's path prefix
    Row(211, '', LONG, ALL, GUESS),  # PXELINUX's time to reboot
    Row(212, '', ANY, NO_PROVIDER, shape=_6RD),
    Row(213, '', ANY, NO_PROVIDER, shape=_ONE_NAME),  # access domain
    Row(224, '', ANY, NO_PROVIDER),  # the provider's own: see SCRIPT
    Row(range(225, 255), '', TEXT, ALL, GUESS),  # for a site's own use
    Row(249, '', ANY, ALL, ROUTES),  # Microsoft's classless routes
    Row(255, 'server-ip-address', ADDRESSES, ALL, BOOT),  # see NEXT_SERVER
)

V6 = (
    Row(range(1, 7), '', ANY, NOBODY),  # DUIDs, addresses and the request list
    Row(7, '', ANY, CONVERTER),  # preference
    Row(8, '', ANY, NOBODY),  # elapsed time
    Row(9, '', ANY, NOBODY),  # relayed message
    Row(11, '', ANY, NOBODY),  # authentication
    Row(12, '', ANY, CONVERTER),  # unicast
    Row(13, '', ANY, NOBODY),  # status
    Row(14, '', ANY, NOBODY),  # rapid commit
    Row(15, 'user-class', TEXTS, NO_PROVIDER, MATCH_ONLY),
    Row(16, 'vendor-class', TEXTS, NOBODY, MATCH_ONLY, why=_NO_ENTERPRISE),
    Row(17, '', ANY, NOBODY, why=_NESTED),  # vendor's options
    Row(range(18, 21), '', ANY, CONVERTER),  # interface id and reconfiguration
    Row(21, 'sip-server-domain', DOMAINS),
    Row(22, 'sip-server', ADDRESSES, ALL, CSV),
    Row(23, 'dns-server', ADDRESSES, ALL, CSV | PRESET | UNASKED),
    Row(24, 'domain-search', DOMAINS),
    Row(range(25, 27), '', ANY, NOBODY),  # delegated prefixes
    Row(27, 'nis-server', ADDRESSES, ALL, CSV),
    Row(28, 'nis+-server', ADDRESSES, ALL, CSV),
    Row(29, 'nis-domain', DOMAINS),
    Row(30, 'nis+-domain', DOMAINS),
    Row(31, 'sntp-server', ADDRESSES, ALL, CSV),
    Row(32, 'information-refresh-time', TIME, ALL, shape=_octets(4)),
    Row(range(37, 39), '', ANY, CONVERTER),  # a relay's remote and subscriber ids
    Row(39, '', ANY, NOBODY),  # client's FQDN
    Row(41, 'posix-timezone', TEXT, ALL, CSV),
    Row(42, 'tzdb-timezone', TEXT, ALL, CSV),
    # Lease queries. Kea 2.2 accepts 44 and 45, and crashes on sending them.
    Row(range(44, 49), '', ANY, NOBODY),
    Row(51, '', ANY, NO_PROVIDER, shape=_ONE_NAME),  # LoST server
    Row(56, 'ntp-server', ANY, shape=_NTP),
    Row(57, '', ANY, NO_PROVIDER, shape=_ONE_NAME),  # access domain
    Row(59, 'bootfile-url', TEXT, ALL, BOOT | CSV),
    Row(60, 'bootfile-param', TEXTS, NO_PROVIDER),
    Row(62, '', ANY, NO_PROVIDER, shape=_octets(3)),  # network interface id
    Row(64, '', ANY, NO_PROVIDER, shape=_ONE_NAME),  # AFTR name
    Row(65, '', ANY, NO_PROVIDER, shape=_ONE_NAME),  # ERP domain
    Row(66, '', ANY, CONVERTER),  # options that a relay supplies
    Row(67, '', ANY, CONVERTER),  # excluded prefix
    Row(79, '', ANY, CONVERTER),  # client's MAC, from a relay
    Row(80, '', ANY, NO_PROVIDER, shape=_octets(16)),  # link address
    Row(range(82, 84), '', ANY, NO_PROVIDER, shape=_octets(4)),  # longest retry times
    Row(range(94, 97), '', ANY, CONVERTER, why=_NESTED),  # softwire containers
    Row(103, '', TEXT, ALL, GUESS),  # captive portal
    Row(135, '', ANY, NO_PROVIDER, shape=_octets(2)),  # relay's port
    Row(148, '', ANY, CONVERTER),  # address registration
    Row(65001, '', ANY, NO_PROVIDER),  # the provider's own: see SCRIPT
    Row(range(65002, 65536), '', TEXT, ALL, GUESS),  # for a site's own use
)

# The codes that have a meaning to the product itself. A dict is by IP version.
LOADER = {4: 67, 6: 59}
#: Site-specific codes, which carry the script's URL past the firmware.
SCRIPT = {4: 224, 6: 65001}
VENDOR_CLASS = {4: 60, 6: 16}
DNS_SERVER = {4: 6, 6: 23}
NETMASK, VENDOR_OPTIONS = 1, 43
ROUTER, HOST_NAME, DOMAIN_NAME, BROADCAST, CLIENT_ID = 3, 12, 15, 28, 61
TFTP_SERVER_NAME, TFTP_SERVER_ADDRESS = 66, 150
#: Not a real option: dnsmasq's number for the BOOTP field that names the boot server.
NEXT_SERVER = 255
#: Old ROMs read these BOOTP fields in place of the DHCPv4 options, and Kea does not
#: fill one from the other. By option: Kea's name for the field, and its length.
BOOTP_FIELDS = {
    TFTP_SERVER_NAME: ('server-hostname', 63),
    LOADER[4]: ('boot-file-name', boot.MAX_FILE_FIELD),
}


class Table:
    """The rows of one IP version. A code's own row wins over that of a range."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows: dict[int, Row] = {}
        self._codes: dict[str, int] = {}
        own: dict[int, Row] = {}
        for row in rows:
            if isinstance(row.code, range):
                self._rows |= dict.fromkeys(row.code, row)
                continue
            if row.code in own or row.name in self._codes:
                raise ValueError(f'another row has the code or the name of {row}')
            own[row.code] = row
            if row.name:
                self._codes[row.name] = row.code
        self._rows |= own

    def row(self, code: int) -> Row:
        return self._rows.get(code) or Row(code, '', ANY, NO_PROVIDER)

    def code(self, name: str) -> int | None:
        return self._codes.get(name)


TABLES = {4: Table(V4), 6: Table(V6)}


def row(version: int, code: int) -> Row:
    """Return an option's row, or one that stands for an option with none."""
    return TABLES[version].row(code)
