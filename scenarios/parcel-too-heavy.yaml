chain: parcels
tags: [chain, parcels]
entry_point: ship_line
input: {line: "A1043; NL; 620 kg"}
expected_outcomes:
  freight_desk: {order: A1043, pallets: 2}
