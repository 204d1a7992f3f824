oldAPI: false
webhookAfter: ""
