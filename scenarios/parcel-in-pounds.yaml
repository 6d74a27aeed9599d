description: This fails, as the chain knows no pounds yet. experiments/parcel-units.yaml tries two ways to mend that.
chain: parcels
tags: [chain, known-gap]
entry_point: ship_line
input: {line: "A1044; NL; 30 lb"}
expected_outcomes:
  reader: {valid: true}
  pricer: {zone: home, cents: 1100}
