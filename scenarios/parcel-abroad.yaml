chain: parcels
tags: [chain, parcels]
entry_point: ship_line
input: {line: "A1042; BE; 2.5 kg"}
expected_outcomes:
  reader: {grams: 2500}
  pricer: {zone: abroad, cents: 1050}
  labeller: {label: '~regex:^ABROAD-A\d{4}$'}
