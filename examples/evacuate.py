"""Load a building, train a table, and fly two evacuations: one plain, and one in which a motor stops."""

from y6evac.api import Evacuation, Fault, Setup, load_building, train

table = train(load_building("two-floors"))
for faults in ((), (Fault("motor3", after_s=5),)):
    result = Evacuation(table, Setup(seed=1, faults=faults)).flight().run()
    print(f"{result.outcome} after {result.flown_m:.1f} m: {result.reason}")
