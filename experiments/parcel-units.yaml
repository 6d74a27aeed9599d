# Variants of chains/parcels.yaml, for `agent-eval explore`. All its agents are code, so no model is involved.
hypothesis: Once the reader knows pounds, such lines are priced, and the others are handled as before.
scenarios: [parcel-abroad, parcel-too-heavy, parcel-in-pounds]
treatments:
  exact-pound:
    agents:
      reader: {settings: {grams_per_unit: {g: 1, kg: 1000, lb: 453.6}}}
  half-kilo:
    agents:
      reader: {settings: {grams_per_unit: {g: 1, kg: 1000, lb: 500}}}
trials: 10
