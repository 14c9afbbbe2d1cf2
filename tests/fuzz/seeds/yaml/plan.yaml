perdure_stagger_plan: 1
folder: .
slots: 2
predicted: 10
predicted_together: 20
jobs:
  p: &job {command: [x], predicted_start: 0, predicted_end: 9, group: 1}
  q: {<<: *job, group: 2, delay: 1m, needs: [p]}
