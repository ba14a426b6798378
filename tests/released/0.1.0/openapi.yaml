openapi: 3.1.0
info:
  license: {name: Apache-2.0, identifier: Apache-2.0}
  version: 0.1.0
paths:
  /v1/applications:
    get:
      tags: [applications]
      operationId: listApplications
      parameters:
      - name: namespace
        in: query
        required: false
        schema: {type: string}
      - name: state
        in: query
        required: false
        schema: {$ref: '#/components/schemas/State'}
      - name: labelSelector
        in: query
        required: false
        schema: {type: string}
      - name: pageSize
        in: query
        required: false
        schema: {type: integer, format: int64, minimum: 0}
      - name: pageToken
        in: query
        required: false
        schema: {type: string}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunPage'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/namespaces/{namespace}/applications/{name}:
    get:
      tags: [applications]
      operationId: get
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: idempotencyKey
        in: query
        required: false
        schema: {type: string}
      - name: until
        in: query
        required: false
        schema: {$ref: '#/components/schemas/Until'}
      - name: waitSeconds
        in: query
        required: false
        schema: {type: integer, format: int64, maximum: 60, minimum: 0}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Run'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/namespaces/{namespace}/applications/{name}/cancel:
    post:
      tags: [applications]
      operationId: cancel
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: runId
        in: query
        required: false
        schema: {type: string}
      - name: idempotencyKey
        in: query
        required: false
        schema: {type: string}
      - name: fence
        in: query
        required: false
        schema: {type: integer, format: int64}
      - name: delaySeconds
        in: query
        required: false
        schema: {type: integer, format: int64, maximum: 31536000, minimum: 0}
      - name: message
        in: query
        required: false
        schema: {type: string}
      - name: force
        in: query
        required: false
        schema: {type: boolean}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunResult'}
        '202':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunResult'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/namespaces/{namespace}/applications/{name}/logs:
    get:
      tags: [applications]
      operationId: logs
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: runId
        in: query
        required: false
        schema: {type: string}
      - name: executor
        in: query
        required: false
        schema: {type: string}
      - name: follow
        in: query
        required: false
        schema: {type: boolean}
      - name: tailLines
        in: query
        required: false
        schema: {type: integer, format: int64, minimum: 0}
      - name: cursor
        in: query
        required: false
        schema: {type: string}
      responses:
        '200':
          content:
            text/plain:
              schema: {type: string}
            text/event-stream:
              schema: {type: string}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/namespaces/{namespace}/applications/{name}/replace:
    post:
      tags: [applications]
      operationId: replace
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: startTimeoutSeconds
        in: query
        required: false
        schema: {type: integer, format: int64, maximum: 31536000, minimum: 1}
      - name: strict
        in: query
        required: false
        schema: {type: boolean}
      - name: dryRun
        in: query
        required: false
        schema: {type: boolean}
      - name: ifUnchanged
        in: query
        required: false
        schema: {$ref: '#/components/schemas/IfUnchanged'}
      - name: expectedRunId
        in: query
        required: false
        schema: {type: string}
      - name: Idempotency-Key
        in: header
        required: false
        schema: {type: string}
      requestBody:
        content:
          application/yaml:
            schema: {type: string}
        required: true
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunResult'}
        '202':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunResult'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
      x-codegen-request-body-name: manifest
  /v1/namespaces/{namespace}/applications/{name}/runs:
    get:
      tags: [applications]
      operationId: listRuns
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: pageSize
        in: query
        required: false
        schema: {type: integer, format: int64, minimum: 0}
      - name: pageToken
        in: query
        required: false
        schema: {type: string}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunPage'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/namespaces/{namespace}/applications/{name}/runs/{runId}:
    get:
      tags: [applications]
      operationId: getRun
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: runId
        in: path
        required: true
        schema: {type: string}
      - name: idempotencyKey
        in: query
        required: false
        schema: {type: string}
      - name: until
        in: query
        required: false
        schema: {$ref: '#/components/schemas/Until'}
      - name: waitSeconds
        in: query
        required: false
        schema: {type: integer, format: int64, maximum: 60, minimum: 0}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Run'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/namespaces/{namespace}/applications/{name}/submit:
    post:
      tags: [applications]
      operationId: submit
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: startTimeoutSeconds
        in: query
        required: false
        schema: {type: integer, format: int64, maximum: 31536000, minimum: 1}
      - name: strict
        in: query
        required: false
        schema: {type: boolean}
      - name: dryRun
        in: query
        required: false
        schema: {type: boolean}
      - name: ifChanged
        in: query
        required: false
        schema: {$ref: '#/components/schemas/IfChanged'}
      - name: fence
        in: query
        required: false
        schema: {type: integer, format: int64}
      - name: Idempotency-Key
        in: header
        required: false
        schema: {type: string}
      requestBody:
        content:
          application/yaml:
            schema: {type: string}
        required: true
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunResult'}
        '202':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/RunResult'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
      x-codegen-request-body-name: manifest
  /v1/namespaces/{namespace}/applications/{name}/watch:
    get:
      tags: [applications]
      operationId: watch
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: runId
        in: query
        required: false
        schema: {type: string}
      - name: Last-Event-ID
        in: header
        required: false
        schema: {type: string}
      responses:
        '200':
          content:
            text/event-stream:
              schema: {type: string}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/namespaces/{namespace}/schedules/{name}:
    get:
      tags: [schedules]
      operationId: getSchedule
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Schedule'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
    put:
      tags: [schedules]
      operationId: applySchedule
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: rollout
        in: query
        required: false
        schema: {$ref: '#/components/schemas/Rollout'}
      - name: strict
        in: query
        required: false
        schema: {type: boolean}
      - name: dryRun
        in: query
        required: false
        schema: {type: boolean}
      - name: Idempotency-Key
        in: header
        required: false
        schema: {type: string}
      requestBody:
        content:
          application/yaml:
            schema: {type: string}
        required: true
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ScheduleResult'}
        '202':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ScheduleResult'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
      x-codegen-request-body-name: manifest
    delete:
      tags: [schedules]
      operationId: deleteSchedule
      parameters:
      - name: namespace
        in: path
        required: true
        schema: {type: string}
      - name: name
        in: path
        required: true
        schema: {type: string}
      - name: Idempotency-Key
        in: header
        required: false
        schema: {type: string}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ScheduleResult'}
        '202':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ScheduleResult'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/schedules:
    get:
      tags: [schedules]
      operationId: listSchedules
      parameters:
      - name: namespace
        in: query
        required: false
        schema: {type: string}
      - name: labelSelector
        in: query
        required: false
        schema: {type: string}
      - name: pageSize
        in: query
        required: false
        schema: {type: integer, format: int64, minimum: 0}
      - name: pageToken
        in: query
        required: false
        schema: {type: string}
      responses:
        '200':
          content:
            application/json:
              schema: {$ref: '#/components/schemas/SchedulePage'}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
  /v1/watch:
    get:
      tags: [applications]
      operationId: watchAll
      parameters:
      - name: namespace
        in: query
        required: false
        schema: {type: string}
      - name: labelSelector
        in: query
        required: false
        schema: {type: string}
      responses:
        '200':
          content:
            text/event-stream:
              schema: {type: string}
        default:
          headers:
            Retry-After:
              schema: {type: integer}
          content:
            application/problem+json:
              schema: {$ref: '#/components/schemas/Problem'}
components:
  schemas:
    Child:
      type: object
      required: [name, state, outdated]
      properties:
        name: {type: string}
        outdated: {type: boolean}
        state: {$ref: '#/components/schemas/State'}
    Driver:
      type: object
      required: [podName]
      properties:
        exitCode: {type: integer, format: int32}
        podName: {type: string}
    ErrorReason:
      type: string
      enum: [INVALID_ARGUMENT, INVALID_MANIFEST, UNAUTHENTICATED, PERMISSION_DENIED, NOT_FOUND, LOGS_GONE, NAME_IN_USE, RUN_MISMATCH,
        TOO_LARGE, IDEMPOTENCY_KEY_REUSED, OPERATOR_NOT_INSTALLED, REJECTED, OVERLOADED, CLUSTER_UNAVAILABLE]
    Executors:
      type: object
      required: [pending, running, finished, failed]
      properties:
        failed: {type: integer, format: int32}
        finished: {type: integer, format: int32}
        pending: {type: integer, format: int32}
        running: {type: integer, format: int32}
    IfChanged:
      type: string
      enum: [reject, replay]
    IfUnchanged:
      type: string
      enum: [rerun, keep]
    LogChunk:
      type: object
      required: [cursor, text]
      properties:
        cursor: {type: string}
        text: {type: string}
    Problem:
      type: object
      required: [status, title, detail, reason, retryable]
      properties:
        detail: {type: string}
        field: {type: string}
        reason: {$ref: '#/components/schemas/ErrorReason'}
        retryable: {type: boolean}
        runId: {type: string}
        status: {type: integer, format: int32, minimum: 0}
        title: {type: string}
    Rollout:
      type: string
      enum: [auto, now, next]
    Run:
      type: object
      required: [runId, namespace, name, idempotencyKey, labels, state, final, retryable, sequence, stale, history, acceptedAt]
      properties:
        acceptedAt: {type: string, format: date-time}
        apiVersion: {type: string}
        attempt: {type: integer, format: int32}
        driver: {$ref: '#/components/schemas/Driver'}
        executors: {$ref: '#/components/schemas/Executors'}
        final: {type: boolean}
        finishedAt: {type: string, format: date-time}
        history:
          type: array
          items: {$ref: '#/components/schemas/Transition'}
        idempotencyKey: {type: string}
        kind: {type: string}
        labels:
          type: object
          additionalProperties: {type: string}
          propertyNames: {type: string}
        message: {type: string}
        name: {type: string}
        namespace: {type: string}
        operatorState: {type: string}
        reason: {type: string}
        retryable: {type: boolean}
        runId: {type: string}
        sequence: {type: integer, format: int64}
        sparkApplicationId: {type: string}
        stale: {type: boolean}
        startedAt: {type: string, format: date-time}
        state: {$ref: '#/components/schemas/State'}
        submittedBy: {type: string}
        uiUrl: {type: string}
    RunPage:
      type: object
      required: [runs]
      properties:
        nextPageToken: {type: string}
        runs:
          type: array
          items: {$ref: '#/components/schemas/Run'}
    RunResult:
      type: object
      required: [replayed, kept, warnings]
      properties:
        kept: {type: boolean}
        manifest:
          type: object
          additionalProperties: {}
          propertyNames: {type: string}
        replayed: {type: boolean}
        run: {$ref: '#/components/schemas/Run'}
        warnings:
          type: array
          items: {type: string}
    Schedule:
      type: object
      required: [namespace, name, labels, state, children]
      properties:
        blockedBy: {type: string}
        children:
          type: array
          items: {$ref: '#/components/schemas/Child'}
        labels:
          type: object
          additionalProperties: {type: string}
          propertyNames: {type: string}
        lastRun: {type: string, format: date-time}
        message: {type: string}
        name: {type: string}
        namespace: {type: string}
        nextRun: {type: string, format: date-time}
        schedule: {type: string}
        state: {$ref: '#/components/schemas/ScheduleState'}
    SchedulePage:
      type: object
      required: [schedules]
      properties:
        nextPageToken: {type: string}
        schedules:
          type: array
          items: {$ref: '#/components/schemas/Schedule'}
    ScheduleResult:
      type: object
      required: [replayed, warnings]
      properties:
        manifest:
          type: object
          additionalProperties: {}
          propertyNames: {type: string}
        replayed: {type: boolean}
        schedule: {$ref: '#/components/schemas/Schedule'}
        warnings:
          type: array
          items: {type: string}
    ScheduleState:
      type: string
      enum: [APPLYING, ACTIVE, SUSPENDED, INVALID, DELETING, DELETED]
    State:
      type: string
      enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
    Transition:
      type: object
      required: [state, time]
      properties:
        reason: {type: string}
        state: {$ref: '#/components/schemas/State'}
        time: {type: string, format: date-time}
    Until:
      type: string
      enum: [running, final]
  securitySchemes:
    bearer: {type: http, scheme: bearer}
security:
- bearer: []
- {}
tags:
- {name: applications}
- {name: schedules}
