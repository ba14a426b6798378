apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: sparkslots.sparkgate.dev}
  spec:
    group: sparkgate.dev
    names: {kind: SparkSlot, plural: sparkslots, singular: sparkslot}
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - {jsonPath: '.spec.runs[-1:].run.state', name: State, type: string}
      - {jsonPath: '.spec.runs[-1:].run.reason', name: Reason, type: string}
      - {jsonPath: '.spec.runs[-1:].run.runId', name: Run, type: string}
      - {jsonPath: '.spec.runs[-1:].run.acceptedAt', name: Accepted, type: date}
      - {jsonPath: '.spec.runs[-1:].run.idempotencyKey', name: Key, priority: 1, type: string}
      - {jsonPath: '.spec.runs[-1:].run.message', name: Message, priority: 1, type: string}
      name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                forced:
                  items: {type: string}
                  type: array
                format: {format: int32, type: integer}
                lastAcceptedAt: {format: date-time, type: string}
                lastArchived: {nullable: true, type: string}
                lastArchivedFinish: {format: date-time, nullable: true, type: string}
                runs:
                  items:
                    properties:
                      contested: {type: boolean}
                      delayedCancel:
                        nullable: true
                        properties:
                          at: {format: date-time, type: string}
                          fence: {format: int64, nullable: true, type: integer}
                          force: {type: boolean}
                          message: {nullable: true, type: string}
                        required: [at, force]
                        type: object
                      fence: {format: int64, nullable: true, type: integer}
                      healed:
                        items: {type: string}
                        type: array
                      keptBy:
                        items: {type: string}
                        type: array
                      lastDriver:
                        nullable: true
                        properties:
                          attempt: {format: int32, type: integer}
                          lastLines: {nullable: true, type: string}
                          outcome:
                            nullable: true
                            properties:
                              message: {nullable: true, type: string}
                              reason: {nullable: true, type: string}
                              retryable: {type: boolean}
                              state:
                                enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                                type: string
                            required: [retryable, state]
                            type: object
                          submission: {nullable: true, type: string}
                          uid: {type: string}
                        required: [attempt, uid]
                        type: object
                      manifest: {nullable: true, type: string}
                      objectUid: {nullable: true, type: string}
                      queuedSince: {format: date-time, nullable: true, type: string}
                      request:
                        nullable: true
                        properties:
                          driverName: {type: string}
                          manifestHash: {type: string}
                          spares:
                            items: {type: string}
                            type: array
                          startTimeoutSeconds: {format: int64, type: integer}
                          ttlSeconds: {format: int64, nullable: true, type: integer}
                          verb:
                            enum: [Submit, Replace]
                            type: string
                        required: [driverName, manifestHash, startTimeoutSeconds, verb]
                        type: object
                      run:
                        properties:
                          acceptedAt: {format: date-time, type: string}
                          apiVersion: {nullable: true, type: string}
                          attempt: {format: int32, nullable: true, type: integer}
                          driver:
                            nullable: true
                            properties:
                              exitCode: {format: int32, nullable: true, type: integer}
                              podName: {type: string}
                            required: [podName]
                            type: object
                          executors:
                            nullable: true
                            properties:
                              failed: {format: int32, type: integer}
                              finished: {format: int32, type: integer}
                              pending: {format: int32, type: integer}
                              running: {format: int32, type: integer}
                            required: [failed, finished, pending, running]
                            type: object
                          final: {type: boolean}
                          finishedAt: {format: date-time, nullable: true, type: string}
                          history:
                            items:
                              properties:
                                reason: {nullable: true, type: string}
                                state:
                                  enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                                  type: string
                                time: {format: date-time, type: string}
                              required: [state, time]
                              type: object
                            type: array
                          idempotencyKey: {type: string}
                          kind: {nullable: true, type: string}
                          labels:
                            additionalProperties: {type: string}
                            type: object
                          message: {nullable: true, type: string}
                          name: {type: string}
                          namespace: {type: string}
                          operatorState: {nullable: true, type: string}
                          reason: {nullable: true, type: string}
                          retryable: {type: boolean}
                          runId: {type: string}
                          sequence: {format: int64, type: integer}
                          sparkApplicationId: {nullable: true, type: string}
                          stale: {type: boolean}
                          startedAt: {format: date-time, nullable: true, type: string}
                          state:
                            enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                            type: string
                          submittedBy: {nullable: true, type: string}
                          uiUrl: {nullable: true, type: string}
                        required: [acceptedAt, final, history, idempotencyKey, labels, name, namespace, retryable, runId,
                          sequence, stale, state]
                        type: object
                      startBy: {format: date-time, nullable: true, type: string}
                      stop:
                        nullable: true
                        properties:
                          at: {format: date-time, type: string}
                          verdict:
                            properties:
                              message: {nullable: true, type: string}
                              reason: {nullable: true, type: string}
                              retryable: {type: boolean}
                              state:
                                enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                                type: string
                            required: [retryable, state]
                            type: object
                        required: [at, verdict]
                        type: object
                      traceparent: {nullable: true, type: string}
                    required: [run]
                    type: object
                  type: array
              required: [format, lastAcceptedAt, runs]
              type: object
          required: [spec]
          type: object
      served: true
      storage: true
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: sparkruns.sparkgate.dev}
  spec:
    group: sparkgate.dev
    names: {kind: SparkRun, plural: sparkruns, singular: sparkrun}
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - {jsonPath: .spec.record.run.name, name: Application, type: string}
      - {jsonPath: .spec.record.run.state, name: State, type: string}
      - {jsonPath: .spec.record.run.reason, name: Reason, type: string}
      - {jsonPath: .spec.record.run.idempotencyKey, name: Key, type: string}
      - {jsonPath: .spec.record.run.finishedAt, name: Finished, type: date}
      - {jsonPath: .spec.record.run.runId, name: Run, priority: 1, type: string}
      name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                format: {format: int32, type: integer}
                record:
                  properties:
                    contested: {type: boolean}
                    delayedCancel:
                      nullable: true
                      properties:
                        at: {format: date-time, type: string}
                        fence: {format: int64, nullable: true, type: integer}
                        force: {type: boolean}
                        message: {nullable: true, type: string}
                      required: [at, force]
                      type: object
                    fence: {format: int64, nullable: true, type: integer}
                    healed:
                      items: {type: string}
                      type: array
                    keptBy:
                      items: {type: string}
                      type: array
                    lastDriver:
                      nullable: true
                      properties:
                        attempt: {format: int32, type: integer}
                        lastLines: {nullable: true, type: string}
                        outcome:
                          nullable: true
                          properties:
                            message: {nullable: true, type: string}
                            reason: {nullable: true, type: string}
                            retryable: {type: boolean}
                            state:
                              enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                              type: string
                          required: [retryable, state]
                          type: object
                        submission: {nullable: true, type: string}
                        uid: {type: string}
                      required: [attempt, uid]
                      type: object
                    manifest: {nullable: true, type: string}
                    objectUid: {nullable: true, type: string}
                    queuedSince: {format: date-time, nullable: true, type: string}
                    request:
                      nullable: true
                      properties:
                        driverName: {type: string}
                        manifestHash: {type: string}
                        spares:
                          items: {type: string}
                          type: array
                        startTimeoutSeconds: {format: int64, type: integer}
                        ttlSeconds: {format: int64, nullable: true, type: integer}
                        verb:
                          enum: [Submit, Replace]
                          type: string
                      required: [driverName, manifestHash, startTimeoutSeconds, verb]
                      type: object
                    run:
                      properties:
                        acceptedAt: {format: date-time, type: string}
                        apiVersion: {nullable: true, type: string}
                        attempt: {format: int32, nullable: true, type: integer}
                        driver:
                          nullable: true
                          properties:
                            exitCode: {format: int32, nullable: true, type: integer}
                            podName: {type: string}
                          required: [podName]
                          type: object
                        executors:
                          nullable: true
                          properties:
                            failed: {format: int32, type: integer}
                            finished: {format: int32, type: integer}
                            pending: {format: int32, type: integer}
                            running: {format: int32, type: integer}
                          required: [failed, finished, pending, running]
                          type: object
                        final: {type: boolean}
                        finishedAt: {format: date-time, nullable: true, type: string}
                        history:
                          items:
                            properties:
                              reason: {nullable: true, type: string}
                              state:
                                enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                                type: string
                              time: {format: date-time, type: string}
                            required: [state, time]
                            type: object
                          type: array
                        idempotencyKey: {type: string}
                        kind: {nullable: true, type: string}
                        labels:
                          additionalProperties: {type: string}
                          type: object
                        message: {nullable: true, type: string}
                        name: {type: string}
                        namespace: {type: string}
                        operatorState: {nullable: true, type: string}
                        reason: {nullable: true, type: string}
                        retryable: {type: boolean}
                        runId: {type: string}
                        sequence: {format: int64, type: integer}
                        sparkApplicationId: {nullable: true, type: string}
                        stale: {type: boolean}
                        startedAt: {format: date-time, nullable: true, type: string}
                        state:
                          enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                          type: string
                        submittedBy: {nullable: true, type: string}
                        uiUrl: {nullable: true, type: string}
                      required: [acceptedAt, final, history, idempotencyKey, labels, name, namespace, retryable, runId, sequence,
                        stale, state]
                      type: object
                    startBy: {format: date-time, nullable: true, type: string}
                    stop:
                      nullable: true
                      properties:
                        at: {format: date-time, type: string}
                        verdict:
                          properties:
                            message: {nullable: true, type: string}
                            reason: {nullable: true, type: string}
                            retryable: {type: boolean}
                            state:
                              enum: [PENDING, QUEUED, STARTING, RUNNING, STOPPING, SUCCEEDED, FAILED, CANCELLED, REPLACED]
                              type: string
                          required: [retryable, state]
                          type: object
                      required: [at, verdict]
                      type: object
                    traceparent: {nullable: true, type: string}
                  required: [run]
                  type: object
              required: [format, record]
              type: object
              x-kubernetes-validations:
              - {message: a SparkRun never changes, rule: self == oldSelf}
          required: [spec]
          type: object
      served: true
      storage: true
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: sparkscheduleslots.sparkgate.dev}
  spec:
    group: sparkgate.dev
    names: {kind: SparkScheduleSlot, plural: sparkscheduleslots, singular: sparkscheduleslot}
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - {jsonPath: .spec.change.rollout, name: Rollout, type: string}
      - {jsonPath: .spec.message, name: Message, type: string}
      - {jsonPath: .spec.acceptedAt, name: Accepted, type: date}
      name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                acceptedAt: {format: date-time, type: string}
                change:
                  nullable: true
                  properties:
                    drained: {type: boolean}
                    id: {type: string}
                    manifest: {nullable: true, type: string}
                    quietUntil: {format: date-time, nullable: true, type: string}
                    refused: {type: boolean}
                    rollout:
                      enum: [auto, now, next]
                      type: string
                  required: [drained, id, refused, rollout]
                  type: object
                format: {format: int32, type: integer}
                keys:
                  items:
                    properties:
                      at: {format: date-time, type: string}
                      key: {type: string}
                      request: {type: string}
                    required: [at, key, request]
                    type: object
                  type: array
                message: {nullable: true, type: string}
              required: [acceptedAt, format, keys]
              type: object
          required: [spec]
          type: object
      served: true
      storage: true
