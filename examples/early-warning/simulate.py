"""Makes up machine.csv: five weeks of hourly temperatures, with a blip, a slow fault and a sudden one."""

import math
import random
from datetime import datetime, timedelta

START = datetime(2026, 2, 1)
DAYS = 35


def fault(hour: int) -> float:
    """Returns what is added to a healthy temperature."""
    day = hour / 24
    if hour == 20 * 24:  # one bad reading
        return 30
    if 25 <= day < 26.5:  # a cooler clogs, and is cleaned
        return 20 * (day - 25)
    if 32 <= day < 32.5:  # the machine stops
        return -40
    return 0


random.seed(1)
with open("machine.csv", "w") as file:
    print("timestamp,machine,value", file=file)
    for hour in range(DAYS * 24):
        healthy = 85 + 2 * math.sin(2 * math.pi * hour / 24) + random.gauss(0, 1)
        print(f"{START + timedelta(hours=hour)},kiln,{healthy + fault(hour):.1f}", file=file)
