"""A terminal to type into and read back: a tmux server of the test's own."""

import re
import shlex
import subprocess

from support.cli import wait_until


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def start(self, *command):
        """The shell then says whether the terminal was left as it was found."""
        script = (
            f"trap : INT; before=$(stty -g); echo shell text; "
            f"{shlex.join(map(str, command))}; status=$?; "
            '[ "$before" = "$(stty -g)" ] && echo "restored, status $status"; read line'
        )
        self.tmux("new-session", "-d", "-x", "100", "-y", "24", "sh", "-c", script)

    def screen(self):
        return re.sub(" +", " ", self.tmux("capture-pane", "-p"))

    def expect(self, pattern, absent=None):
        def is_there():
            text = self.screen()
            return re.search(pattern, text) and not (absent and absent in text)

        wait_until(is_there, self.screen)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
