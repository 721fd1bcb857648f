- id: blade-hooks
  name: blade-hooks
  description: Apply the Write rules of .blade-hooks/settings.json
  entry: blade-hooks run --
  language: python
  require_serial: true
- id: blade-hooks-check
  name: blade-hooks check
  description: Fail if those rules would change a file or find something
  entry: blade-hooks run --check --
  language: python
  require_serial: true
