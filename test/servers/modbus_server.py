"""Serves the same Modbus units over TCP, RTU over TCP, and RTU on a pseudo-terminal. Logs each read."""

import asyncio
import json
import os
import sys
import tty
from pathlib import Path

from pymodbus.datastore import ModbusServerContext, ModbusSlaveContext, ModbusSparseDataBlock
from pymodbus.framer.rtu_framer import ModbusRtuFramer
from pymodbus.server.async_io import ModbusSerialServer, ModbusTcpServer

TABLES = {"hr": "Holding", "ir": "Input", "co": "Coils", "di": "Discrete"}


class Unit(ModbusSlaveContext):
    """A device that has only the listed addresses."""

    def __init__(self, tables: dict[str, dict[str, int] | None]) -> None:
        blocks = {
            key: ModbusSparseDataBlock({int(address): value for address, value in (tables[name] or {}).items()})
            for key, name in TABLES.items()
        }
        super().__init__(zero_mode=True, **blocks)

    def validate(self, function: int, address: int, count: int = 1) -> bool:
        print(f"read {function}:{address}+{count}", flush=True)
        return super().validate(function, address, count)


def null_modem() -> tuple[str, str]:
    """Returns the paths of two terminals that are wired to each other."""
    (near, near_end), (far, far_end) = os.openpty(), os.openpty()
    for source, target, end in (near, far, near_end), (far, near, far_end):
        tty.setraw(end)
        asyncio.get_running_loop().add_reader(source, lambda a=source, b=target: os.write(b, os.read(a, 4096)))
    return os.ttyname(near_end), os.ttyname(far_end)


def host_and_port(address: str) -> tuple[str, int]:
    host, port = address.split(":")
    return host, int(port)


async def main(tcp: str, rtu_over_tcp: str, port: str, units_file: str) -> None:
    units = {int(unit): Unit(tables) for unit, tables in json.loads(Path(units_file).read_text()).items()}
    context = ModbusServerContext(slaves=units, single=False)
    ours, theirs = null_modem()
    Path(port).unlink(missing_ok=True)
    Path(port).symlink_to(theirs)
    serial = ModbusSerialServer(context, port=ours, ignore_missing_slaves=True)
    await serial.start()
    await asyncio.gather(
        ModbusTcpServer(context, address=host_and_port(tcp), allow_reuse_address=True).serve_forever(),
        ModbusTcpServer(context, ModbusRtuFramer, address=host_and_port(rtu_over_tcp), allow_reuse_address=True).serve_forever(),
    )


asyncio.run(main(*sys.argv[1:]))
