# A 6 x 6 m motion-capture room, with its origin in the middle. Its walls are virtual: tape them on the floor.
# A wall with one door divides it. Start at -1.5,-1.8, behind the wall from the exit.
format: 1
name: mocap room
floors:
  - map: room.map
    resolution: 0.25
    shift_m: [-3, -3]
    exits:
      - {name: exit, at: [0, 1.5]}
    doors:
      - {name: door, area: [0.5, -0.25, 2, 0]}
