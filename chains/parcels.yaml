description: Turns a line of a shipping list into a priced parcel or a freight booking.
entry_points:
  ship_line: reader
agents:
  reader:
    run: parcel_steps:read_line
    settings:
      grams_per_unit: {g: 1, kg: 1000}   # The units that the list may use.
    inputs: {line: string}
    yields: {valid: boolean, order: string, country: string, grams: integer}
    can_call:
      - {agent: pricer, condition: valid and grams <= 20000}
      - {agent: freight_desk, condition: valid and grams > 20000}
  pricer:
    run: parcel_steps:price
    yields: {order: string, zone: [home, abroad], cents: integer}
    can_call: [labeller]
  labeller:
    run: parcel_steps:label
    yields: {label: string}
  freight_desk:
    run: parcel_steps:book_freight
    yields: {order: string, pallets: integer}
