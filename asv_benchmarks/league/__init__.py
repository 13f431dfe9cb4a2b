"""Planewise beside its peers and the streaming floor. Importing this turns the peers' telemetry off."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
