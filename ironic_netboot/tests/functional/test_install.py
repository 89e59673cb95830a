"""The project as users install it, away from the checkout."""

import os
import pathlib
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import unittest
import zipfile

import ironic_netboot

CHECKOUT = pathlib.Path(ironic_netboot.__file__).parents[1]


class InstallTestCase(unittest.TestCase):
    def run_here(self, *command, **env):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | env,
            capture_output=True,
            text=True,
        )
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)
        return done.stdout

    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source = self.folder / 'source'
        shutil.copytree(
            CHECKOUT,
            self.source,
            ignore=shutil.ignore_patterns('.*', '*.egg-info', '__pycache__', 'build'),
        )
        self.venv = self.folder / 'venv'
        self.run_here(sys.executable, '-m', 'venv', '--without-pip', self.venv)

    def build_wheel(self):
        self.run_here(sys.executable, '-m', 'build', '--outdir', 'dist', self.source)
        return next(self.folder.glob('dist/*.whl'))

    def check_the_checkout_is_out_of_sight(self):
        shutil.rmtree(self.source)
        code = 'import ironic_netboot; print(ironic_netboot.__file__)'
        self.assertIn(
            str(self.venv), self.run_here(self.venv / 'bin/python', '-c', code)
        )


class InstallTest(InstallTestCase):
    def install(self, requirement):
        python = self.venv / 'bin/python'
        self.run_here(
            *(sys.executable, '-m', 'pip', '--python', python),
            *('install', '--no-deps', requirement),
        )
        # Borrow the dependencies, which take minutes to install. A path line
        # does not bring along the link to the checkout.
        [packages] = self.venv.glob('lib/*/site-packages')
        (packages / 'dependencies.pth').write_text(sysconfig.get_path('purelib'))
        shutil.copy(
            pathlib.Path(sysconfig.get_path('scripts'), 'ironic-dbsync'), python.parent
        )
        self.check_the_checkout_is_out_of_sight()

    def test_from_a_wheel(self):
        wheel = self.build_wheel()
        with zipfile.ZipFile(wheel) as archive:
            self.assertEqual(
                [], [each for each in archive.namelist() if '/tests/' in each]
            )
        self.install(wheel)
        output = self.run_here(self.venv / 'bin/ironic-netboot', 'lab')
        self.assertIn('Powering on node-1', output)
        self.assertIn('All 3 nodes got their own script.', output)

    def test_from_a_git_url_on_a_machine_without_qemu(self):
        git = (
            'git',
            '-C',
            self.source,
            '-c',
            'user.name=test',
            '-c',
            'user.email=test@test',
        )
        self.run_here(*git, 'init')
        self.run_here(*git, 'add', '.')
        self.run_here(*git, 'commit', '-m', 'Test')
        self.install(f'git+{self.source.as_uri()}')
        output = self.run_here(
            self.venv / 'bin/ironic-netboot', 'lab', PATH=str(self.venv)
        )
        self.assertIn('QEMU is not installed', output)
        self.assertIn('All 3 nodes got their own script.', output)
