"""Makes up five hours of a mill: plc.csv as a historian exports it, and twin.csv."""

import csv
import random
from datetime import datetime, timedelta

START = datetime(2026, 3, 2, 6)


def main() -> None:
    chance = random.Random(7)
    with open("plc.csv", "w") as plc_file, open("twin.csv", "w") as twin_file:
        plc, twin = csv.writer(plc_file, lineterminator="\n"), csv.writer(twin_file, lineterminator="\n")
        plc.writerow(["time", "process", "speed", "torque", "wear", "failed"])
        twin.writerow(["time", "air", "quality"])
        for minute in range(300):
            time = (START + timedelta(minutes=minute)).isoformat() + "Z"
            if minute % 10 == 0:
                air, quality = round(chance.gauss(296, 2), 1), chance.choice("LMH")
                twin.writerow([time, air, quality])
            process, torque = round(air + chance.gauss(12, 1.5), 1), round(chance.gauss(35, 9), 1)
            speed, wear = round(2400 - 20 * torque + chance.gauss(0, 60)), minute * 7 % 200
            overloaded = torque * wear > {"L": 5000, "M": 6000, "H": 7000}[quality]
            plc.writerow([time, process, speed, torque, wear, int(overloaded or process - air > 14.5)])


if __name__ == "__main__":
    main()
