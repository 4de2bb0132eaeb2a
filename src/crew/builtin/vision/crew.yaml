description: Reports on a Vision_Inspect service, from statistics that the program computes
inputs:
  since: ""
  task_type: ""
