from relbranch.pins.write import pin_consumers
from relbranch.pins.written import as_it_landed, written_pin

__all__ = ["as_it_landed", "pin_consumers", "written_pin"]
