name: DynamoDB

log_patterns:
  throttling: throughputexceeded

span_tokens: dynamodb
