"""dnsmasq files, drawn from all the directives that the converter claims."""

import random

from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.dnsmasq.rivals import Machine

_PXE6 = {16: b'\0\0\1\x57\0\x14PXEClient:Arch:00007'}
KINDS = {
    4: {
        'plain': {},
        'old rom': {55: wire.Client4.ASKED, 60: b'PXEClient'},
        'bios': wire.BIOS,
        'uefi': wire.UEFI,
        'two types': {93: b'\0\6\0\x09'},
        'arm64': {93: b'\0\x0b', 60: b'PXEClient:Arch:00011:UNDI:003000'},
        'http': wire.HTTP,
        'gpxe': wire.BIOS | {77: b'gPXE'},
        'ipxe': wire.IPXE,
        'small ipxe': wire.SMALL_IPXE,
        'uefi ipxe': wire.UEFI | {77: b'iPXE', 175: b'\x13\1\1\x24\1\1'},
        'linux': {60: b'dhcpcd-9.4.1:Linux-6.1'},
        'switch port': {82: b'\1\4ge-7\2\2\x0a\x0b'},
    },
    6: {
        'plain': {},
        'uefi': _PXE6 | {61: b'\0\7'},
        'arm64': _PXE6 | {61: b'\0\x0b'},
        'http': {16: b'\0\0\1\x57\0\x0aHTTPClient', 61: b'\0\x10'},
        'other vendor': {16: b'\0\0\1\x58\0\x09PXEClient', 61: b'\0\7'},
        'ipxe': _PXE6 | {61: b'\0\7', 15: b'\0\4iPXE'},
    },
}
_TAG_LINES = {
    4: (
        *(f'dhcp-match=set:@,option:client-arch,{each}' for each in (0, 7, 9, 11, 16)),
        *('dhcp-match=set:@,175', 'dhcp-match=@,175,24', 'dhcp-match=set:@,77,"iPXE"'),
        *('dhcp-match=set:@,60,PXEClient:Arch:00007', 'dhcp-match=set:@,93,00:*'),
        *('dhcp-userclass=set:@,iPXE', 'dhcp-userclass=set:@,gPXE'),
        *(f'dhcp-vendorclass=set:@,{e}' for e in ('HTTPClient', 'Arch:00011', 'Linux')),
        *('dhcp-mac=set:@,52:54:00:01:*:*', 'dhcp-mac=set:@,*:*:*:*:*:03'),
        *('dhcp-circuitid=set:@,ge-7', 'dhcp-remoteid=set:@,0a:0b'),
    ),
    6: (
        *(f'dhcp-match=set:@,option6:61,{each}' for each in (7, 11, 16)),
        *('dhcp-match=set:@,option6:15', 'dhcp-userclass=set:@,iPXE'),
        'dhcp-vendorclass=set:@,enterprise:343,PXEClient',
        'dhcp-vendorclass=set:@,enterprise:343,HTTPClient',
    ),
}
# @ stands for a number that no other line has.
_OPTIONS = {
    4: (
        *(
            '3,192.0.2.@',
            '3',
            'option:dns-server,192.0.2.@,0.0.0.0',
            '6',
            '15,d@.example',
        ),
        *('option:ntp-server,192.0.2.@', '26,14@', '2,-36@', '150,192.0.2.@'),
        *('option:domain-search,a@.example,b.example', '1,255.255.255.0'),
        *('121,10.@.0.0/16,192.0.2.1,0.0.0.0/0,192.0.2.1', '249,10.@.0.0/16,192.0.2.1'),
        *(
            '43,Raspberry Pi Boot @',
            '43,01:02:00:@',
            'encap:175,176,1b',
            'encap:175,190,u@',
        ),
        *('230,3@', '231,@i', '232,01:@:ff', '233,"10.0.0.@"', '234,"a, b #@"'),
        *('209,pxelinux.cfg/@', '210,/tftp/@/', 'option:server-ip-address,192.0.2.@'),
    ),
    6: (
        *('option6:dns-server,[2001:db8::@],[2001:db8::53]', 'option6:dns-server'),
        *('option6:ntp-server,[2001:db8::@]', 'option6:sntp-server,[2001:db8::@]'),
        *('option6:domain-search,a@.example,b.example', 'option6:posix-timezone,UTC@'),
        *('option6:65010,@:01', 'option6:bootfile-param,a@,b'),
        *('option6:bootfile-url,tftp://[2001:db8::1]/@.efi',) * 4,
    ),
}
# The first is on the link, the second behind the relay, and the third is shared.
_PREFIXES = {
    4: ('192.0.2.', '198.51.100.', '203.0.113.'),
    6: ('2001:db8::', '2001:db8:2::', '2001:db8:3::'),
}


class Site:
    """``lines`` are its dnsmasq.conf, and ``machines`` ask for leases."""

    def __init__(self, seed):
        self._dice = dice = random.Random(seed)
        self.version = version = 6 if seed % 4 == 3 else 4
        self._numbers = iter(range(10, 100))
        self._tags = ['known', 'provision']
        self.machines = [
            Machine(
                f'{kind} {group}',
                f'52:54:00:{group:02x}:00:{n:02x}',
                options,
                group > 1,
            )
            for group in range(3)
            for n, (kind, options) in enumerate(KINDS[version].items())
        ]
        for number in range(3 if version == 4 else 0):
            options = wire.BIOS | {61: wire.infiniband_id(number)[0]}
            self.machines.append(
                Machine(f'infiniband {number}', None, options, number > 1)
            )
        self._subnets = [0, *(each for each in (1, 2) if dice.random() < 0.7 / each)]
        head = ['interface=provision', f'listen-address={_PREFIXES[version][0]}1', '']
        body = [*self._tag_lines(), *self._hosts()]
        body += [*self._ranges(), *self._ignores(), *self._options()]
        body += self._boots() if version == 4 else []
        dice.shuffle(body)
        self.lines = [dice.choice(head), dice.choice(['port=0', 'port=0', '']), *body]

    def _some(self, most):
        return range(self._dice.randint(0, most))

    def _numbered(self, text):
        return text.replace('@', str(next(self._numbers)))

    def _new_tag(self):
        self._tags.append(self._dice.choice('abcdefg'))
        return self._tags[-1]

    def _needs(self, least=0):
        dice = self._dice
        chosen = dice.sample(self._tags, max(least, dice.choice([0, 1, 1, 1, 2])))
        return ''.join(f'tag:{dice.choice(["", "", "!"])}{each},' for each in chosen)

    def _tag_lines(self):
        for _ in self._some(6):
            yield self._dice.choice(_TAG_LINES[self.version]).replace(
                '@', self._new_tag()
            )
        for _ in self._some(3):
            needs = self._needs(1) + self._dice.choice(['', '', '', 'tag:a*,'])
            yield f'tag-if={needs}set:{self._new_tag()}'

    def _hosts(self):
        dice = self._dice
        for machine in dice.choices(self.machines, k=dice.randint(0, 12)):
            name = machine.mac or f'id:{machine.options[61].hex(":")}'
            if self.version == 6 and not (machine.relayed and dice.random() < 0.3):
                name = f'id:00:03:00:01:{machine.mac}'
            prefix = _PREFIXES[self.version][
                dice.choice([machine.relayed] * 4 + [0, 1, 2])
            ]
            address = self._numbered(f'{prefix}@')
            if self.version == 6:
                address = dice.choice(
                    [f'[{address}]', f'[{address}0/126]', f'[::{address[-2:]}]']
                )
            extras = (
                (0.6, address),
                (0.4, f'set:{self._new_tag()}'),
                (0.2, dice.choice(['45m', '2d', 'infinite'])),
                (0.2 * (self.version == 4), f'node{address[-2:]}'),
                (0.1, 'ignore'),
            )
            chosen = (text for chance, text in extras if dice.random() < chance)
            yield ','.join([f'dhcp-host={name}', *chosen])
        for _ in self._some(2 * (self.version == 4)):
            pattern = dice.choice(['52:54:00:01:*:*', '*:*:*:*:*:02', '52:54:*:*:00:*'])
            yield f'dhcp-host={pattern},' + dice.choice(
                ['ignore', f'set:{self._new_tag()}']
            )

    def _ranges(self):
        dice, version = self._dice, self.version
        mask = '255.255.255.0' if version == 4 else '64'
        own_tags = []
        for number in self._subnets:
            prefix = _PREFIXES[version][number]
            sets = dice.choice(['', f'set:net{number},'])
            own_tags += [f'net{number}'] if sets else []
            lease = dice.choice(['', ',12h', ',30', ',infinite'])
            ends = dice.choice([f'100,{prefix}150'] * 4 + ['100,static'])
            yield f'dhcp-range={sets}{prefix}{ends},{mask}{lease}'
            if dice.random() < 0.25:
                ends = f'{prefix}160,{prefix}220'
                yield f'dhcp-range={self._needs(1)}{sets}{ends},{mask}{lease}'
            if number == 2:
                where = dice.choice(
                    ['provision', 'provision', f'{_PREFIXES[version][1]}1']
                )
                yield f'shared-network={where},{prefix}{"0" if version == 4 else ""}'
        if version == 4 and 1 in self._subnets and dice.random() < 0.9:
            yield 'dhcp-option=option:router,198.51.100.1'
        self._tags += own_tags

    def _ignores(self):
        if self._dice.random() < 0.3:
            yield 'dhcp-ignore=' + self._dice.choice(
                ['tag:!known', self._needs(1)[:-1]]
            )

    def _options(self):
        dice = self._dice
        pool = dice.sample(_OPTIONS[self.version], 5)
        for _ in self._some(12):
            name = 'dhcp-option-force' if dice.random() < 0.1 else 'dhcp-option'
            yield f'{name}={self._needs()}{self._numbered(dice.choice(pool))}'
        if self.version == 6:
            return
        if dice.random() < 0.3:
            yield f'dhcp-option-force={self._needs(1)}60,HTTPClient'
        others = ('domain=lab.example', 'domain=far.example,198.51.100.0/24')
        others += ('dhcp-authoritative', 'dhcp-no-override', 'bind-interfaces')
        yield from ['dhcp-ignore-clid'] * (dice.random() < 0.05)
        yield from (each for each in others if dice.random() < 0.2)

    def _boots(self):
        dice = self._dice
        files = (
            '@.kpxe',
            'efi/@.efi,,192.0.2.5',
            '@.efi,tftp,192.0.2.6',
            'http://h/@.ipxe',
        )
        styles = [
            [f'dhcp-boot=%{each}' for each in files],
            ['dhcp-option=%67,@.efi', 'dhcp-option=%option:tftp-server,192.0.2.@'],
            [
                *('pxe-service=%x86PC,"Install",boot@', 'pxe-service=%X86PC,Local'),
                *('pxe-service=%0,Other,@.kpxe,192.0.2.5', 'dhcp-boot=%@.efi'),
                'pxe-service=%x86-64_EFI,UEFI,@.efi',
            ],
        ]
        style = dice.choice([styles[0]] * 4 + [styles[1]] * 2 + [styles[2]] * 2)
        for _ in self._some(5):
            yield self._numbered(dice.choice(style)).replace('%', self._needs())
