"""CPU time per redraw of each widget, over every step of every control. Run by hand."""

import time

import numpy as np

from nqkit import widgets

for name in widgets.__all__:
    widget, milliseconds = getattr(widgets, name)(), []
    for control in widget.controls.values():
        if hasattr(control, "options"):
            trait, positions = "index", range(len(control.options))
        elif hasattr(control, "names"):
            trait, positions = "value", [(name,) for name in control.names]
        else:
            trait, positions = "value", (control.min, control.max)
        for position in positions:
            if getattr(control, trait) != position:
                start = time.process_time()
                setattr(control, trait, position)
                milliseconds.append(1000 * (time.process_time() - start))
    print(f"{name:15} median {np.median(milliseconds):.0f} ms, slowest {max(milliseconds):.0f} ms")
