"""Give asv's description of this machine the name on the command line."""

import socket
import sys

from asv.machine import MachineCollection

name = sys.argv[1]
MachineCollection.save(name, MachineCollection.load(socket.gethostname()) | {"machine": name})
