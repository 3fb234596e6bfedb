# A small office on two floors, with two stairs, a lift and two exits.
format: 1
name: two-floors
floors:
  - name: ground
    map: two-floors-0.png
    resolution: 0.1
    shift_m: [-3, -3]
    height_m: 0
    outline: [0, 0, 20, 10]
    exits:
      - {name: front, at: [0.1, 5]}
      - {name: back, at: [19.9, 5]}
    rooms:
      - {name: corridor-0, area: [0.2, 4, 19.8, 6]}
      - {name: room-01, area: [0.2, 0.2, 4.9, 3.8]}
      - {name: room-02, area: [5.1, 0.2, 9.9, 3.8]}
      - {name: room-03, area: [10.1, 0.2, 14.9, 3.8]}
      - {name: room-04, area: [15.1, 0.2, 19.8, 3.8]}
      - {name: west-hall-0, area: [0.2, 6.2, 8.9, 9.8]}
      - {name: east-hall-0, area: [11.1, 6.2, 19.8, 9.8]}
    doors:
      - {name: door-01, area: [2, 3.8, 2.9, 4]}
      - {name: door-02, area: [7, 3.8, 7.9, 4]}
      - {name: door-03, area: [12, 3.8, 12.9, 4]}
      - {name: door-04, area: [17, 3.8, 17.9, 4]}
      - {name: west-hall-door-0, area: [3.5, 6, 4.7, 6.2]}
      - {name: east-hall-door-0, area: [15.3, 6, 16.5, 6.2]}
      - {name: front-door, area: [0, 4.4, 0.2, 5.6]}
      - {name: back-door, area: [19.8, 4.4, 20, 5.6]}
    no_fly:
      - {name: lift-0, area: [9.1, 6, 10.9, 8]}
  - name: first
    map: two-floors-1.png
    resolution: 0.1
    shift_m: [-3, -3]
    height_m: 3
    outline: [0, 0, 20, 10]
    rooms:
      - {name: corridor-1, area: [0.2, 4, 19.8, 6]}
      - {name: room-11, area: [0.2, 0.2, 4.9, 3.8]}
      - {name: room-12, area: [5.1, 0.2, 9.9, 3.8]}
      - {name: room-13, area: [10.1, 0.2, 14.9, 3.8]}
      - {name: room-14, area: [15.1, 0.2, 19.8, 3.8]}
      - {name: west-hall-1, area: [0.2, 6.2, 8.9, 9.8]}
      - {name: east-hall-1, area: [11.1, 6.2, 19.8, 9.8]}
    doors:
      - {name: door-11, area: [2, 3.8, 2.9, 4]}
      - {name: door-12, area: [7, 3.8, 7.9, 4]}
      - {name: door-13, area: [12, 3.8, 12.9, 4]}
      - {name: door-14, area: [17, 3.8, 17.9, 4]}
      - {name: west-hall-door-1, area: [6.5, 6, 7.7, 6.2]}
      - {name: east-hall-door-1, area: [12.3, 6, 13.5, 6.2]}
    no_fly:
      - {name: lift-1, area: [9.1, 6, 10.9, 8]}
stairs:
  - {name: west-stair, bottom: {floor: ground, at: [2, 9]}, top: {floor: first, at: [7, 9]}, width_m: 1.4}
  - {name: east-stair, bottom: {floor: ground, at: [18, 9]}, top: {floor: first, at: [13, 9]}, width_m: 1.4}
