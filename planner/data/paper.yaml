# A building of the kind in the Y6 paper's Figure 4: 20 x 20 x 5 cells of 1 m, 16 rooms, two exits.
format: 1
name: paper
ceiling_m: 5
levels: 5
floors:
  - name: ground
    map: paper.map
    shift_m: [-4, -4]  # the map has 4 m of open ground on every side
    outline: [0, 0, 20, 20]
    exits:
      - {name: west, at: [0.5, 2.5]}
      - {name: east, at: [19.5, 17.5]}
    rooms:
      - {name: a1, area: [1, 1, 5, 5]}
      - {name: b1, area: [6, 1, 10, 5]}
      - {name: c1, area: [11, 1, 15, 5]}
      - {name: d1, area: [16, 1, 19, 5]}
      - {name: a2, area: [1, 6, 5, 10]}
      - {name: b2, area: [6, 6, 10, 10]}
      - {name: c2, area: [11, 6, 15, 10]}
      - {name: d2, area: [16, 6, 19, 10]}
      - {name: a3, area: [1, 11, 5, 15]}
      - {name: b3, area: [6, 11, 10, 15]}
      - {name: c3, area: [11, 11, 15, 15]}
      - {name: d3, area: [16, 11, 19, 15]}
      - {name: a4, area: [1, 16, 5, 19]}
      - {name: b4, area: [6, 16, 10, 19]}
      - {name: c4, area: [11, 16, 15, 19]}
      - {name: d4, area: [16, 16, 19, 19]}
    doors:
      - {name: a1-a2, area: [2, 5, 3, 6], closed: 0.1}
      - {name: a1-b1, area: [5, 2, 6, 3], closed: 0.1}
      - {name: a2-a3, area: [3, 10, 4, 11], closed: 0.1}
      - {name: a2-b2, area: [5, 8, 6, 9], closed: 0.1}
      - {name: a3-a4, area: [2, 15, 3, 16], closed: 0.1}
      - {name: a3-b3, area: [5, 13, 6, 14], closed: 0.1}
      - {name: a4-b4, area: [5, 17, 6, 18], closed: 0.1}
      - {name: b1-b2, area: [8, 5, 9, 6], closed: 0.1}
      - {name: b1-c1, area: [10, 3, 11, 4], closed: 0.1}
      - {name: b2-b3, area: [7, 10, 8, 11], closed: 0.1}
      - {name: b3-c3, area: [10, 12, 11, 13], closed: 0.1}
      - {name: b4-c4, area: [10, 17, 11, 18], closed: 0.1}
      - {name: c1-c2, area: [13, 5, 14, 6], closed: 0.1}
      - {name: c1-d1, area: [15, 2, 16, 3], closed: 0.1}
      - {name: c2-c3, area: [12, 10, 13, 11], closed: 0.1}
      - {name: c2-d2, area: [15, 7, 16, 8], closed: 0.1}
      - {name: c3-c4, area: [13, 15, 14, 16], closed: 0.1}
      - {name: c3-d3, area: [15, 13, 16, 14], closed: 0.1}
      - {name: c4-d4, area: [15, 17, 16, 18], closed: 0.1}
      - {name: d1-d2, area: [17, 5, 18, 6], closed: 0.1}
      - {name: d2-d3, area: [17, 10, 18, 11], closed: 0.1}
      - {name: west-door, area: [0, 2, 1, 3]}
      - {name: east-door, area: [19, 17, 20, 18]}
    windows:
      - {name: b1-window, area: [7, 0, 8, 1], closed: 0.5}
      - {name: c1-window, area: [12, 0, 13, 1], closed: 0.5}
      - {name: d1-window, area: [19, 2, 20, 3], closed: 0.5}
      - {name: d2-window, area: [19, 7, 20, 8], closed: 0.5}
      - {name: d3-window, area: [19, 12, 20, 13], closed: 0.5}
      - {name: a2-window, area: [0, 7, 1, 8], closed: 0.5}
      - {name: a3-window, area: [0, 12, 1, 13], closed: 0.5}
      - {name: a4-window, area: [2, 19, 3, 20], closed: 0.5}
      - {name: b4-window, area: [7, 19, 8, 20], closed: 0.5}
      - {name: c4-window, area: [12, 19, 13, 20], closed: 0.5}
