format: 1
name: hut
floors:
  - map: hut.map
    exits:
      - {name: out, at: [7.5, 3.5]}
    rooms:
      - {name: 101, area: [[1, 1], [4, 1], [4, 4], [1, 4]]}
    doors:
      - {name: inner, area: [4, 2, 5, 3], closed: 0.2}
    windows:
      - {name: pane, area: [2, 0, 3, 1]}
