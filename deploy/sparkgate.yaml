# Written by deploy/generate. Do not edit.
---
# Source: sparkgate/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "sparkgate"
  namespace: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sparkgate
      app.kubernetes.io/component: server

---
# Source: sparkgate/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "sparkgate"
  namespace: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
---
# Source: sparkgate/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sparkslots.sparkgate.dev
spec:
  group: sparkgate.dev
  names:
    kind: SparkSlot
    plural: sparkslots
    singular: sparkslot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.runs[-1:].run.state
      name: State
      type: string
    - jsonPath: .spec.runs[-1:].run.reason
      name: Reason
      type: string
    - jsonPath: .spec.runs[-1:].run.runId
      name: Run
      type: string
    - jsonPath: .spec.runs[-1:].run.acceptedAt
      name: Accepted
      type: date
    - jsonPath: .spec.site.target
      name: Target
      priority: 1
      type: string
    - jsonPath: .spec.runs[-1:].run.idempotencyKey
      name: Key
      priority: 1
      type: string
    - jsonPath: .spec.runs[-1:].run.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: The lock on one Spark application name, and its recent runs.
          Written by sparkgate only.
        properties:
          spec:
            description: The lock on one application name, and its recent runs.
            properties:
              abandoned:
                items:
                  description: A cluster that the name has left unseen. What its runs
                    have there is still to be removed.
                  properties:
                    at:
                      format: date-time
                      type: string
                    site:
                      description: A cluster. All fields are empty for home.
                      properties:
                        context:
                          type: string
                        target:
                          description: Its SparkTarget's name.
                          type: string
                        uid:
                          description: The UID of its namespace kube-system.
                          type: string
                      required:
                      - context
                      - target
                      - uid
                      type: object
                  required:
                  - at
                  - site
                  type: object
                type: array
              forced:
                description: Ids of runs whose pods are to be deleted without grace.
                items:
                  type: string
                type: array
              format:
                description: The version of the stored format.
                format: int32
                type: integer
              lastAcceptedAt:
                description: When a run was last accepted. It only rises, so it orders
                  runs whatever the replicas' clocks say.
                format: date-time
                type: string
              lastArchived:
                description: The id of the run whose SparkRun was created last. A
                  watch that has seen that one has seen them all.
                nullable: true
                type: string
              lastArchivedFinish:
                description: When the last of the runs moved to SparkRuns had finished.
                  The slot outlives them all.
                format: date-time
                nullable: true
                type: string
              runs:
                description: 'The latest run comes last. At most two are unfinished:
                  one that is stopping, and its successor.'
                items:
                  properties:
                    contested:
                      description: Another pod has held the driver's name, so what
                        the operator reports may be about that pod.
                      type: boolean
                    delayedCancel:
                      description: A Cancel that takes effect later, unless a higher
                        fence arrives first.
                      nullable: true
                      properties:
                        at:
                          format: date-time
                          type: string
                        fence:
                          format: int64
                          nullable: true
                          type: integer
                        force:
                          type: boolean
                        message:
                          nullable: true
                          type: string
                      required:
                      - at
                      - force
                      type: object
                    fence:
                      description: The highest fence that a Submit has sent.
                      format: int64
                      nullable: true
                      type: integer
                    healed:
                      description: UIDs of objects given up because a leftover pod
                        held the driver's name.
                      items:
                        type: string
                      type: array
                    keptBy:
                      description: The keys of Replaces that have kept this run, oldest
                        first. Each gets a SparkRun of its own.
                      items:
                        type: string
                      type: array
                    lastDriver:
                      description: The driver pod last seen.
                      nullable: true
                      properties:
                        attempt:
                          description: The run's attempt that it belongs to.
                          format: int32
                          type: integer
                        lastLines:
                          description: The end of its log, with timestamps, if it
                            failed. Only Logs serves this.
                          nullable: true
                          type: string
                        outcome:
                          description: 'How it ended, or how it is bound to: a driver
                            that is told to stop cannot succeed.'
                          nullable: true
                          properties:
                            message:
                              nullable: true
                              type: string
                            reason:
                              nullable: true
                              type: string
                            retryable:
                              type: boolean
                            state:
                              description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                                and REPLACED are final.
                              enum:
                              - PENDING
                              - QUEUED
                              - STARTING
                              - RUNNING
                              - STOPPING
                              - SUCCEEDED
                              - FAILED
                              - CANCELLED
                              - REPLACED
                              type: string
                          required:
                          - retryable
                          - state
                          type: object
                        submission:
                          description: The operator's id for the submission that made
                            the pod.
                          nullable: true
                          type: string
                        uid:
                          type: string
                      required:
                      - attempt
                      - uid
                      type: object
                    manifest:
                      description: The object to create, as JSON. Dropped once the
                        last attempt has a driver, or the run is stopping.
                      nullable: true
                      type: string
                    objectUid:
                      description: The UID of the operator's object. Once it is set,
                        the gateway creates no other.
                      nullable: true
                      type: string
                    placement:
                      description: Only a run that was accepted with SparkTargets
                        has this, and its object has format 2.
                      nullable: true
                      properties:
                        bodyHash:
                          description: SHA-256 of the call's body.
                          type: string
                        checkedIn:
                          description: The cluster that the manifest was checked against.
                          type: string
                        cluster:
                          description: The cluster that the caller has named.
                          nullable: true
                          type: string
                        selector:
                          nullable: true
                          type: string
                        site:
                          description: Where the present attempt is. It has no object
                            until this is set.
                          nullable: true
                          properties:
                            context:
                              type: string
                            target:
                              description: Its SparkTarget's name.
                              type: string
                            uid:
                              description: The UID of its namespace kube-system.
                              type: string
                          required:
                          - context
                          - target
                          - uid
                          type: object
                      required:
                      - bodyHash
                      - checkedIn
                      type: object
                    queue:
                      description: Only a run in a SparkQueue has this, and its object
                        has format 2.
                      nullable: true
                      properties:
                        hasPlace:
                          description: It counts against the queue's maxRunning.
                          type: boolean
                        hasTurn:
                          description: Its present attempt may create an object.
                          type: boolean
                        name:
                          type: string
                        namespace:
                          type: string
                        priority:
                          format: int64
                          type: integer
                        since:
                          description: When it was accepted, or when the run was whose
                            place it has kept.
                          format: date-time
                          type: string
                        wasHeld:
                          description: That attempt has been suspended or held by
                            Kueue, so it no longer counts against maxStarting.
                          type: boolean
                      required:
                      - hasPlace
                      - hasTurn
                      - name
                      - namespace
                      - priority
                      - since
                      type: object
                    queuedSince:
                      description: Since when the start deadline has been paused.
                      format: date-time
                      nullable: true
                      type: string
                    recovery:
                      description: Only a run with retries, a time limit or a heartbeat
                        has this, and its object has format 2.
                      nullable: true
                      properties:
                        attemptBeganAt:
                          description: When the present attempt began, unless it is
                            the first.
                          format: date-time
                          nullable: true
                          type: string
                        attemptStartedAt:
                          description: When its driver first ran, unless it is the
                            first.
                          format: date-time
                          nullable: true
                          type: string
                        awaitsHeartbeat:
                          description: The leader has asked for a heartbeat, and none
                            has come since.
                          type: boolean
                        earlier:
                          description: The attempts whose pods are gone, oldest first.
                          items:
                            properties:
                              beganAt:
                                format: date-time
                                type: string
                              cluster:
                                nullable: true
                                type: string
                              exitCode:
                                format: int32
                                nullable: true
                                type: integer
                              failedAt:
                                format: date-time
                                type: string
                              failure:
                                description: A final state and its cause.
                                properties:
                                  message:
                                    nullable: true
                                    type: string
                                  reason:
                                    nullable: true
                                    type: string
                                  retryable:
                                    type: boolean
                                  state:
                                    description: Where a run is. SUCCEEDED, FAILED,
                                      CANCELLED and REPLACED are final.
                                    enum:
                                    - PENDING
                                    - QUEUED
                                    - STARTING
                                    - RUNNING
                                    - STOPPING
                                    - SUCCEEDED
                                    - FAILED
                                    - CANCELLED
                                    - REPLACED
                                    type: string
                                required:
                                - retryable
                                - state
                                type: object
                              hadDriver:
                                type: boolean
                              lastLines:
                                description: The end of its driver's log, with timestamps.
                                  Only Logs serves this.
                                nullable: true
                                type: string
                              number:
                                description: The number that callers know it by.
                                format: int32
                                type: integer
                              startedAt:
                                format: date-time
                                nullable: true
                                type: string
                            required:
                            - beganAt
                            - failedAt
                            - failure
                            - hadDriver
                            - number
                            type: object
                          type: array
                        options:
                          properties:
                            heartbeatSeconds:
                              format: int64
                              nullable: true
                              type: integer
                            maxMemoryPermille:
                              description: The most that it may grow in all, in thousandths,
                                if a profile limits it.
                              format: int64
                              nullable: true
                              type: integer
                            oomMemoryPermille:
                              description: The factor by which an OOM-killed driver's
                                memory grows, in thousandths.
                              format: int64
                              nullable: true
                              type: integer
                            retries:
                              description: How many attempts may follow the first.
                              format: int64
                              type: integer
                            retryDelaySeconds:
                              format: int64
                              nullable: true
                              type: integer
                            timeoutSeconds:
                              format: int64
                              nullable: true
                              type: integer
                          required:
                          - retries
                          type: object
                        queuedSince:
                          description: Since when that limit has been paused.
                          format: date-time
                          nullable: true
                          type: string
                        retry:
                          description: Set once the present attempt has failed, and
                            another is to follow.
                          nullable: true
                          properties:
                            deletesObject:
                              description: The gateway is about to delete the attempt's
                                object. Any deletion before that is someone else's.
                              type: boolean
                            dueAt:
                              description: The earliest that the next attempt begins.
                              format: date-time
                              type: string
                            failedAt:
                              format: date-time
                              type: string
                            failure:
                              description: A final state and its cause.
                              properties:
                                message:
                                  nullable: true
                                  type: string
                                reason:
                                  nullable: true
                                  type: string
                                retryable:
                                  type: boolean
                                state:
                                  description: Where a run is. SUCCEEDED, FAILED,
                                    CANCELLED and REPLACED are final.
                                  enum:
                                  - PENDING
                                  - QUEUED
                                  - STARTING
                                  - RUNNING
                                  - STOPPING
                                  - SUCCEEDED
                                  - FAILED
                                  - CANCELLED
                                  - REPLACED
                                  type: string
                              required:
                              - retryable
                              - state
                              type: object
                          required:
                          - dueAt
                          - failedAt
                          - failure
                          type: object
                        timesOutAt:
                          format: date-time
                          nullable: true
                          type: string
                      required:
                      - options
                      type: object
                    request:
                      description: What was asked for. A key that was cancelled before
                        it arrived has none.
                      nullable: true
                      properties:
                        driverName:
                          description: The name that the operator will give the first
                            driver pod.
                          type: string
                        manifestHash:
                          description: SHA-256 of the manifest after intake.
                          type: string
                        spares:
                          description: The CRDs whose objects the caller may not delete,
                            so the run waits for them and does not drain them.
                          items:
                            type: string
                          type: array
                        startTimeoutSeconds:
                          format: int64
                          type: integer
                        ttlSeconds:
                          description: The manifest's time to live, which the gateway
                            enforces in the operator's place.
                          format: int64
                          nullable: true
                          type: integer
                        verb:
                          enum:
                          - Submit
                          - Replace
                          type: string
                      required:
                      - driverName
                      - manifestHash
                      - startTimeoutSeconds
                      - verb
                      type: object
                    run:
                      description: One accepted request to run an application, from
                        acceptance to verdict.
                      properties:
                        acceptedAt:
                          format: date-time
                          type: string
                        apiVersion:
                          nullable: true
                          type: string
                        attempt:
                          description: How many times the operator has executed the
                            run.
                          format: int32
                          nullable: true
                          type: integer
                        driver:
                          description: A run's driver pod.
                          nullable: true
                          properties:
                            exitCode:
                              format: int32
                              nullable: true
                              type: integer
                            podName:
                              type: string
                          required:
                          - podName
                          type: object
                        executors:
                          description: A run's executors, by phase. The counts may
                            lag by some seconds.
                          nullable: true
                          properties:
                            failed:
                              format: int32
                              type: integer
                            finished:
                              format: int32
                              type: integer
                            pending:
                              format: int32
                              type: integer
                            running:
                              format: int32
                              type: integer
                          required:
                          - failed
                          - finished
                          - pending
                          - running
                          type: object
                        final:
                          description: The state is a verdict and will never change.
                          type: boolean
                        finishedAt:
                          description: When the verdict was reached.
                          format: date-time
                          nullable: true
                          type: string
                        history:
                          description: Up to 32 changes of state or reason, oldest
                            first.
                          items:
                            description: One change of state.
                            properties:
                              reason:
                                nullable: true
                                type: string
                              state:
                                description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                                  and REPLACED are final.
                                enum:
                                - PENDING
                                - QUEUED
                                - STARTING
                                - RUNNING
                                - STOPPING
                                - SUCCEEDED
                                - FAILED
                                - CANCELLED
                                - REPLACED
                                type: string
                              time:
                                format: date-time
                                type: string
                            required:
                            - state
                            - time
                            type: object
                          type: array
                        idempotencyKey:
                          type: string
                        kind:
                          nullable: true
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: The manifest's labels.
                          type: object
                        message:
                          description: The cause, for people.
                          nullable: true
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        operatorState:
                          description: The state that the operator reports.
                          nullable: true
                          type: string
                        reason:
                          description: Why the run is in its state, such as DRIVER_OOM_KILLED.
                            New reasons may appear.
                          nullable: true
                          type: string
                        retryable:
                          description: The cause of the failure was the infrastructure,
                            not the job.
                          type: boolean
                        runId:
                          description: Opaque, and a valid label value.
                          type: string
                        sequence:
                          description: Starts at 1 and rises with each stored change.
                          format: int64
                          type: integer
                        sparkApplicationId:
                          nullable: true
                          type: string
                        stale:
                          description: Always false. Format 1 requires it.
                          type: boolean
                        startedAt:
                          description: When the driver first ran.
                          format: date-time
                          nullable: true
                          type: string
                        state:
                          description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                            and REPLACED are final.
                          enum:
                          - PENDING
                          - QUEUED
                          - STARTING
                          - RUNNING
                          - STOPPING
                          - SUCCEEDED
                          - FAILED
                          - CANCELLED
                          - REPLACED
                          type: string
                        submittedBy:
                          description: The user who asked for the run, if callers
                            are authenticated.
                          nullable: true
                          type: string
                        uiUrl:
                          nullable: true
                          type: string
                      required:
                      - acceptedAt
                      - final
                      - history
                      - idempotencyKey
                      - labels
                      - name
                      - namespace
                      - retryable
                      - runId
                      - sequence
                      - stale
                      - state
                      type: object
                    startBy:
                      description: When the run is stopped unless a driver runs.
                      format: date-time
                      nullable: true
                      type: string
                    stop:
                      description: A decision to end a run, which cannot be undone.
                      nullable: true
                      properties:
                        at:
                          format: date-time
                          type: string
                        verdict:
                          description: The verdict once the run's pods are gone.
                          properties:
                            message:
                              nullable: true
                              type: string
                            reason:
                              nullable: true
                              type: string
                            retryable:
                              type: boolean
                            state:
                              description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                                and REPLACED are final.
                              enum:
                              - PENDING
                              - QUEUED
                              - STARTING
                              - RUNNING
                              - STOPPING
                              - SUCCEEDED
                              - FAILED
                              - CANCELLED
                              - REPLACED
                              type: string
                          required:
                          - retryable
                          - state
                          type: object
                      required:
                      - at
                      - verdict
                      type: object
                    traceparent:
                      description: The span that accepted the run, in W3C Trace Context.
                      nullable: true
                      type: string
                  required:
                  - run
                  type: object
                type: array
              site:
                description: The one cluster in which the name's runs can have pods,
                  unless that is home. Format 2.
                nullable: true
                properties:
                  context:
                    type: string
                  target:
                    description: Its SparkTarget's name.
                    type: string
                  uid:
                    description: The UID of its namespace kube-system.
                    type: string
                required:
                - context
                - target
                - uid
                type: object
            required:
            - format
            - lastAcceptedAt
            - runs
            type: object
        required:
        - spec
        title: SparkSlot
        type: object
    served: true
    storage: true
---
# Source: sparkgate/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sparkruns.sparkgate.dev
spec:
  group: sparkgate.dev
  names:
    kind: SparkRun
    plural: sparkruns
    singular: sparkrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.record.run.name
      name: Application
      type: string
    - jsonPath: .spec.record.run.state
      name: State
      type: string
    - jsonPath: .spec.record.run.reason
      name: Reason
      type: string
    - jsonPath: .spec.record.run.idempotencyKey
      name: Key
      type: string
    - jsonPath: .spec.record.run.finishedAt
      name: Finished
      type: date
    - jsonPath: .spec.record.run.runId
      name: Run
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A finished Spark run, kept so that its idempotency key replays.
          Written once, by sparkgate only.
        properties:
          spec:
            description: A finished run, kept so that its key replays.
            properties:
              format:
                description: The version of the stored format.
                format: int32
                type: integer
              record:
                properties:
                  contested:
                    description: Another pod has held the driver's name, so what the
                      operator reports may be about that pod.
                    type: boolean
                  delayedCancel:
                    description: A Cancel that takes effect later, unless a higher
                      fence arrives first.
                    nullable: true
                    properties:
                      at:
                        format: date-time
                        type: string
                      fence:
                        format: int64
                        nullable: true
                        type: integer
                      force:
                        type: boolean
                      message:
                        nullable: true
                        type: string
                    required:
                    - at
                    - force
                    type: object
                  fence:
                    description: The highest fence that a Submit has sent.
                    format: int64
                    nullable: true
                    type: integer
                  healed:
                    description: UIDs of objects given up because a leftover pod held
                      the driver's name.
                    items:
                      type: string
                    type: array
                  keptBy:
                    description: The keys of Replaces that have kept this run, oldest
                      first. Each gets a SparkRun of its own.
                    items:
                      type: string
                    type: array
                  lastDriver:
                    description: The driver pod last seen.
                    nullable: true
                    properties:
                      attempt:
                        description: The run's attempt that it belongs to.
                        format: int32
                        type: integer
                      lastLines:
                        description: The end of its log, with timestamps, if it failed.
                          Only Logs serves this.
                        nullable: true
                        type: string
                      outcome:
                        description: 'How it ended, or how it is bound to: a driver
                          that is told to stop cannot succeed.'
                        nullable: true
                        properties:
                          message:
                            nullable: true
                            type: string
                          reason:
                            nullable: true
                            type: string
                          retryable:
                            type: boolean
                          state:
                            description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                              and REPLACED are final.
                            enum:
                            - PENDING
                            - QUEUED
                            - STARTING
                            - RUNNING
                            - STOPPING
                            - SUCCEEDED
                            - FAILED
                            - CANCELLED
                            - REPLACED
                            type: string
                        required:
                        - retryable
                        - state
                        type: object
                      submission:
                        description: The operator's id for the submission that made
                          the pod.
                        nullable: true
                        type: string
                      uid:
                        type: string
                    required:
                    - attempt
                    - uid
                    type: object
                  manifest:
                    description: The object to create, as JSON. Dropped once the last
                      attempt has a driver, or the run is stopping.
                    nullable: true
                    type: string
                  objectUid:
                    description: The UID of the operator's object. Once it is set,
                      the gateway creates no other.
                    nullable: true
                    type: string
                  placement:
                    description: Only a run that was accepted with SparkTargets has
                      this, and its object has format 2.
                    nullable: true
                    properties:
                      bodyHash:
                        description: SHA-256 of the call's body.
                        type: string
                      checkedIn:
                        description: The cluster that the manifest was checked against.
                        type: string
                      cluster:
                        description: The cluster that the caller has named.
                        nullable: true
                        type: string
                      selector:
                        nullable: true
                        type: string
                      site:
                        description: Where the present attempt is. It has no object
                          until this is set.
                        nullable: true
                        properties:
                          context:
                            type: string
                          target:
                            description: Its SparkTarget's name.
                            type: string
                          uid:
                            description: The UID of its namespace kube-system.
                            type: string
                        required:
                        - context
                        - target
                        - uid
                        type: object
                    required:
                    - bodyHash
                    - checkedIn
                    type: object
                  queue:
                    description: Only a run in a SparkQueue has this, and its object
                      has format 2.
                    nullable: true
                    properties:
                      hasPlace:
                        description: It counts against the queue's maxRunning.
                        type: boolean
                      hasTurn:
                        description: Its present attempt may create an object.
                        type: boolean
                      name:
                        type: string
                      namespace:
                        type: string
                      priority:
                        format: int64
                        type: integer
                      since:
                        description: When it was accepted, or when the run was whose
                          place it has kept.
                        format: date-time
                        type: string
                      wasHeld:
                        description: That attempt has been suspended or held by Kueue,
                          so it no longer counts against maxStarting.
                        type: boolean
                    required:
                    - hasPlace
                    - hasTurn
                    - name
                    - namespace
                    - priority
                    - since
                    type: object
                  queuedSince:
                    description: Since when the start deadline has been paused.
                    format: date-time
                    nullable: true
                    type: string
                  recovery:
                    description: Only a run with retries, a time limit or a heartbeat
                      has this, and its object has format 2.
                    nullable: true
                    properties:
                      attemptBeganAt:
                        description: When the present attempt began, unless it is
                          the first.
                        format: date-time
                        nullable: true
                        type: string
                      attemptStartedAt:
                        description: When its driver first ran, unless it is the first.
                        format: date-time
                        nullable: true
                        type: string
                      awaitsHeartbeat:
                        description: The leader has asked for a heartbeat, and none
                          has come since.
                        type: boolean
                      earlier:
                        description: The attempts whose pods are gone, oldest first.
                        items:
                          properties:
                            beganAt:
                              format: date-time
                              type: string
                            cluster:
                              nullable: true
                              type: string
                            exitCode:
                              format: int32
                              nullable: true
                              type: integer
                            failedAt:
                              format: date-time
                              type: string
                            failure:
                              description: A final state and its cause.
                              properties:
                                message:
                                  nullable: true
                                  type: string
                                reason:
                                  nullable: true
                                  type: string
                                retryable:
                                  type: boolean
                                state:
                                  description: Where a run is. SUCCEEDED, FAILED,
                                    CANCELLED and REPLACED are final.
                                  enum:
                                  - PENDING
                                  - QUEUED
                                  - STARTING
                                  - RUNNING
                                  - STOPPING
                                  - SUCCEEDED
                                  - FAILED
                                  - CANCELLED
                                  - REPLACED
                                  type: string
                              required:
                              - retryable
                              - state
                              type: object
                            hadDriver:
                              type: boolean
                            lastLines:
                              description: The end of its driver's log, with timestamps.
                                Only Logs serves this.
                              nullable: true
                              type: string
                            number:
                              description: The number that callers know it by.
                              format: int32
                              type: integer
                            startedAt:
                              format: date-time
                              nullable: true
                              type: string
                          required:
                          - beganAt
                          - failedAt
                          - failure
                          - hadDriver
                          - number
                          type: object
                        type: array
                      options:
                        properties:
                          heartbeatSeconds:
                            format: int64
                            nullable: true
                            type: integer
                          maxMemoryPermille:
                            description: The most that it may grow in all, in thousandths,
                              if a profile limits it.
                            format: int64
                            nullable: true
                            type: integer
                          oomMemoryPermille:
                            description: The factor by which an OOM-killed driver's
                              memory grows, in thousandths.
                            format: int64
                            nullable: true
                            type: integer
                          retries:
                            description: How many attempts may follow the first.
                            format: int64
                            type: integer
                          retryDelaySeconds:
                            format: int64
                            nullable: true
                            type: integer
                          timeoutSeconds:
                            format: int64
                            nullable: true
                            type: integer
                        required:
                        - retries
                        type: object
                      queuedSince:
                        description: Since when that limit has been paused.
                        format: date-time
                        nullable: true
                        type: string
                      retry:
                        description: Set once the present attempt has failed, and
                          another is to follow.
                        nullable: true
                        properties:
                          deletesObject:
                            description: The gateway is about to delete the attempt's
                              object. Any deletion before that is someone else's.
                            type: boolean
                          dueAt:
                            description: The earliest that the next attempt begins.
                            format: date-time
                            type: string
                          failedAt:
                            format: date-time
                            type: string
                          failure:
                            description: A final state and its cause.
                            properties:
                              message:
                                nullable: true
                                type: string
                              reason:
                                nullable: true
                                type: string
                              retryable:
                                type: boolean
                              state:
                                description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                                  and REPLACED are final.
                                enum:
                                - PENDING
                                - QUEUED
                                - STARTING
                                - RUNNING
                                - STOPPING
                                - SUCCEEDED
                                - FAILED
                                - CANCELLED
                                - REPLACED
                                type: string
                            required:
                            - retryable
                            - state
                            type: object
                        required:
                        - dueAt
                        - failedAt
                        - failure
                        type: object
                      timesOutAt:
                        format: date-time
                        nullable: true
                        type: string
                    required:
                    - options
                    type: object
                  request:
                    description: What was asked for. A key that was cancelled before
                      it arrived has none.
                    nullable: true
                    properties:
                      driverName:
                        description: The name that the operator will give the first
                          driver pod.
                        type: string
                      manifestHash:
                        description: SHA-256 of the manifest after intake.
                        type: string
                      spares:
                        description: The CRDs whose objects the caller may not delete,
                          so the run waits for them and does not drain them.
                        items:
                          type: string
                        type: array
                      startTimeoutSeconds:
                        format: int64
                        type: integer
                      ttlSeconds:
                        description: The manifest's time to live, which the gateway
                          enforces in the operator's place.
                        format: int64
                        nullable: true
                        type: integer
                      verb:
                        enum:
                        - Submit
                        - Replace
                        type: string
                    required:
                    - driverName
                    - manifestHash
                    - startTimeoutSeconds
                    - verb
                    type: object
                  run:
                    description: One accepted request to run an application, from
                      acceptance to verdict.
                    properties:
                      acceptedAt:
                        format: date-time
                        type: string
                      apiVersion:
                        nullable: true
                        type: string
                      attempt:
                        description: How many times the operator has executed the
                          run.
                        format: int32
                        nullable: true
                        type: integer
                      driver:
                        description: A run's driver pod.
                        nullable: true
                        properties:
                          exitCode:
                            format: int32
                            nullable: true
                            type: integer
                          podName:
                            type: string
                        required:
                        - podName
                        type: object
                      executors:
                        description: A run's executors, by phase. The counts may lag
                          by some seconds.
                        nullable: true
                        properties:
                          failed:
                            format: int32
                            type: integer
                          finished:
                            format: int32
                            type: integer
                          pending:
                            format: int32
                            type: integer
                          running:
                            format: int32
                            type: integer
                        required:
                        - failed
                        - finished
                        - pending
                        - running
                        type: object
                      final:
                        description: The state is a verdict and will never change.
                        type: boolean
                      finishedAt:
                        description: When the verdict was reached.
                        format: date-time
                        nullable: true
                        type: string
                      history:
                        description: Up to 32 changes of state or reason, oldest first.
                        items:
                          description: One change of state.
                          properties:
                            reason:
                              nullable: true
                              type: string
                            state:
                              description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                                and REPLACED are final.
                              enum:
                              - PENDING
                              - QUEUED
                              - STARTING
                              - RUNNING
                              - STOPPING
                              - SUCCEEDED
                              - FAILED
                              - CANCELLED
                              - REPLACED
                              type: string
                            time:
                              format: date-time
                              type: string
                          required:
                          - state
                          - time
                          type: object
                        type: array
                      idempotencyKey:
                        type: string
                      kind:
                        nullable: true
                        type: string
                      labels:
                        additionalProperties:
                          type: string
                        description: The manifest's labels.
                        type: object
                      message:
                        description: The cause, for people.
                        nullable: true
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      operatorState:
                        description: The state that the operator reports.
                        nullable: true
                        type: string
                      reason:
                        description: Why the run is in its state, such as DRIVER_OOM_KILLED.
                          New reasons may appear.
                        nullable: true
                        type: string
                      retryable:
                        description: The cause of the failure was the infrastructure,
                          not the job.
                        type: boolean
                      runId:
                        description: Opaque, and a valid label value.
                        type: string
                      sequence:
                        description: Starts at 1 and rises with each stored change.
                        format: int64
                        type: integer
                      sparkApplicationId:
                        nullable: true
                        type: string
                      stale:
                        description: Always false. Format 1 requires it.
                        type: boolean
                      startedAt:
                        description: When the driver first ran.
                        format: date-time
                        nullable: true
                        type: string
                      state:
                        description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                          and REPLACED are final.
                        enum:
                        - PENDING
                        - QUEUED
                        - STARTING
                        - RUNNING
                        - STOPPING
                        - SUCCEEDED
                        - FAILED
                        - CANCELLED
                        - REPLACED
                        type: string
                      submittedBy:
                        description: The user who asked for the run, if callers are
                          authenticated.
                        nullable: true
                        type: string
                      uiUrl:
                        nullable: true
                        type: string
                    required:
                    - acceptedAt
                    - final
                    - history
                    - idempotencyKey
                    - labels
                    - name
                    - namespace
                    - retryable
                    - runId
                    - sequence
                    - stale
                    - state
                    type: object
                  startBy:
                    description: When the run is stopped unless a driver runs.
                    format: date-time
                    nullable: true
                    type: string
                  stop:
                    description: A decision to end a run, which cannot be undone.
                    nullable: true
                    properties:
                      at:
                        format: date-time
                        type: string
                      verdict:
                        description: The verdict once the run's pods are gone.
                        properties:
                          message:
                            nullable: true
                            type: string
                          reason:
                            nullable: true
                            type: string
                          retryable:
                            type: boolean
                          state:
                            description: Where a run is. SUCCEEDED, FAILED, CANCELLED
                              and REPLACED are final.
                            enum:
                            - PENDING
                            - QUEUED
                            - STARTING
                            - RUNNING
                            - STOPPING
                            - SUCCEEDED
                            - FAILED
                            - CANCELLED
                            - REPLACED
                            type: string
                        required:
                        - retryable
                        - state
                        type: object
                    required:
                    - at
                    - verdict
                    type: object
                  traceparent:
                    description: The span that accepted the run, in W3C Trace Context.
                    nullable: true
                    type: string
                required:
                - run
                type: object
            required:
            - format
            - record
            type: object
            x-kubernetes-validations:
            - message: a SparkRun never changes
              rule: self == oldSelf
        required:
        - spec
        title: SparkRun
        type: object
    served: true
    storage: true
---
# Source: sparkgate/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sparkscheduleslots.sparkgate.dev
spec:
  group: sparkgate.dev
  names:
    kind: SparkScheduleSlot
    plural: sparkscheduleslots
    singular: sparkscheduleslot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.change.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.message
      name: Message
      type: string
    - jsonPath: .spec.acceptedAt
      name: Accepted
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: The lock on one schedule's name, and the change in hand. Written
          by sparkgate only.
        properties:
          spec:
            description: The lock on one schedule's name.
            properties:
              acceptedAt:
                description: When a change was last accepted.
                format: date-time
                type: string
              change:
                description: The change last accepted, until it has been made.
                nullable: true
                properties:
                  drained:
                    description: A live child has been chosen for draining, so its
                      replacement is due.
                    type: boolean
                  id:
                    description: Marks the operator's object once this change has
                      been written to it.
                    type: string
                  manifest:
                    description: The object to have, as JSON. Without one, the schedule
                      is to be deleted.
                    nullable: true
                    type: string
                  quietUntil:
                    description: The schedule stays suspended until then, since a
                      child or a driver may still appear.
                    format: date-time
                    nullable: true
                    type: string
                  refused:
                    description: The cluster has refused the manifest. What is left
                      to do is to undo any suspension of ours.
                    type: boolean
                  rollout:
                    description: |-
                      Which live children with an outdated template are drained: `auto` those that are failing, retrying or
                      `Always`; `now` all; `next` none.
                    enum:
                    - auto
                    - now
                    - next
                    type: string
                  sparesChildren:
                    description: The caller may not delete children or their pods,
                      so the change waits for those that appear meanwhile. Format
                      2.
                    type: boolean
                  sparesSchedule:
                    description: The caller may create a schedule, but not change
                      one that someone else has created meanwhile. Format 2.
                    type: boolean
                required:
                - drained
                - id
                - refused
                - rollout
                type: object
              format:
                description: The version of the stored format.
                format: int32
                type: integer
              keys:
                description: Oldest first.
                items:
                  properties:
                    at:
                      format: date-time
                      type: string
                    key:
                      description: A digest of the key.
                      type: string
                    request:
                      description: A digest of what was asked for.
                      type: string
                  required:
                  - at
                  - key
                  - request
                  type: object
                type: array
              message:
                description: What the change waits for, or why it was given up.
                nullable: true
                type: string
              site:
                description: The cluster that the schedule is in, unless that is home.
                  Format 2.
                nullable: true
                properties:
                  context:
                    type: string
                  target:
                    description: Its SparkTarget's name.
                    type: string
                  uid:
                    description: The UID of its namespace kube-system.
                    type: string
                required:
                - context
                - target
                - uid
                type: object
            required:
            - acceptedAt
            - format
            - keys
            type: object
        required:
        - spec
        title: SparkScheduleSlot
        type: object
    served: true
    storage: true
---
# Source: sparkgate/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sparkmanifests.sparkgate.dev
spec:
  group: sparkgate.dev
  names:
    kind: SparkManifest
    plural: sparkmanifests
    singular: sparkmanifest
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: The manifest of a Spark run, kept so that it can be read and
          rerun. Written once, by sparkgate only.
        properties:
          spec:
            description: One run's manifest, kept for the run's retention.
            properties:
              format:
                description: The version of the stored format.
                format: int32
                type: integer
              packed:
                description: 'Base64 of gzip of a JSON object: `sent` is the caller''s
                  text, and `prepared` the object after intake.'
                type: string
            required:
            - format
            - packed
            type: object
            x-kubernetes-validations:
            - message: a SparkManifest never changes
              rule: self == oldSelf
        required:
        - spec
        title: SparkManifest
        type: object
    served: true
    storage: true
---
# Source: sparkgate/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sparkprofiles.sparkgate.dev
spec:
  group: sparkgate.dev
  names:
    kind: SparkProfile
    plural: sparkprofiles
    singular: sparkprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.valid
      name: Valid
      type: boolean
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Defaults, overrides and limits for Spark jobs. One named default
          applies to its whole namespace.
        properties:
          spec:
            description: Defaults, overrides and limits for Spark jobs.
            properties:
              limits:
                description: The most that one job may ask for.
                nullable: true
                properties:
                  cores:
                    description: For the driver and all executors together.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  executors:
                    description: How many executors, or workers, it may have.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                  images:
                    description: The images that it may use. A * stands for any text.
                    items:
                      type: string
                    nullable: true
                    type: array
                  memory:
                    description: For the driver and all executors together, with overhead,
                      such as 512Gi.
                    nullable: true
                    x-kubernetes-int-or-string: true
                type: object
              manifests:
                description: What is added to the manifests of each kind.
                items:
                  properties:
                    apiVersion:
                      description: The entry covers every version of this group.
                      type: string
                    defaults:
                      description: What a manifest gets unless it says otherwise.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kind:
                      type: string
                    overrides:
                      description: What a manifest gets whatever it says.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - apiVersion
                  - kind
                  type: object
                type: array
              run:
                description: Defaults for the options of Submit and Replace.
                nullable: true
                properties:
                  clusterSelector:
                    description: The labels of the SparkTargets that its runs may
                      go to, as for kubectl -l.
                    maxLength: 1024
                    minLength: 1
                    nullable: true
                    type: string
                  oomMemoryFactor:
                    format: double
                    maximum: 4
                    minimum: 1.1
                    nullable: true
                    type: number
                  priority:
                    format: int64
                    maximum: 1000000
                    minimum: -1000000
                    nullable: true
                    type: integer
                  queue:
                    description: It is looked for in the run's namespace, and then
                      in the gateway's.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  retries:
                    format: int64
                    maximum: 20
                    minimum: 0
                    nullable: true
                    type: integer
                  retryDelaySeconds:
                    format: int64
                    maximum: 600
                    minimum: 0
                    nullable: true
                    type: integer
                  startTimeoutSeconds:
                    format: int64
                    maximum: 31536000
                    minimum: 1
                    nullable: true
                    type: integer
                  timeoutSeconds:
                    format: int64
                    maximum: 31536000
                    minimum: 1
                    nullable: true
                    type: integer
                  ttlSeconds:
                    description: How long a finished application stays, if its manifest
                      has no time to live.
                    format: int64
                    minimum: 60
                    nullable: true
                    type: integer
                type: object
            type: object
          status:
            description: Written by sparkgate.
            nullable: true
            properties:
              message:
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this is about.
                format: int64
                nullable: true
                type: integer
              valid:
                description: Runs that would use an invalid profile are refused.
                nullable: true
                type: boolean
            type: object
        required:
        - spec
        title: SparkProfile
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: sparkgate/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sparkqueues.sparkgate.dev
spec:
  group: sparkgate.dev
  names:
    kind: SparkQueue
    plural: sparkqueues
    singular: sparkqueue
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.queued
      name: Queued
      type: integer
    - jsonPath: .status.starting
      name: Starting
      type: integer
    - jsonPath: .status.running
      name: Running
      type: integer
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Caps on how many Spark runs go on, start and wait at once. One
          in the gateway's namespace is shared by all.
        properties:
          spec:
            description: Caps on how many Spark runs go on, start and wait at once.
            properties:
              maxQueued:
                description: The most runs that may wait. Any more are refused.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              maxRunning:
                description: The most runs between their admission and their verdict.
                format: int64
                maximum: 2500
                minimum: 0
                nullable: true
                type: integer
              maxStarting:
                description: The most runs between their admission and their driver's
                  start.
                format: int64
                maximum: 2500
                minimum: 0
                nullable: true
                type: integer
              paused:
                description: Admit no new run.
                nullable: true
                type: boolean
            type: object
          status:
            description: Written by sparkgate.
            nullable: true
            properties:
              places:
                default: []
                description: The runs that count against maxRunning, if that is set.
                items:
                  type: string
                type: array
              queued:
                default: 0
                format: int64
                type: integer
              running:
                default: 0
                description: It includes those that are starting.
                format: int64
                type: integer
              starting:
                default: 0
                format: int64
                type: integer
              turns:
                default: []
                description: The attempts that count against maxStarting.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: SparkQueue
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: sparkgate/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sparktargets.sparkgate.dev
spec:
  group: sparkgate.dev
  names:
    kind: SparkTarget
    plural: sparktargets
    singular: sparktarget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.context
      name: Context
      type: string
    - jsonPath: .spec.weight
      name: Weight
      type: integer
    - jsonPath: .spec.cordoned
      name: Cordoned
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A cluster that runs Spark jobs. Only those in the gateway's namespace
          count. The one named home is the gateway's own.
        properties:
          spec:
            description: A cluster that runs Spark jobs.
            properties:
              context:
                description: A context in the file --targets-kubeconfig. Home needs
                  none.
                maxLength: 512
                minLength: 1
                nullable: true
                type: string
              cordoned:
                description: Why it takes no new run.
                maxLength: 1024
                nullable: true
                type: string
              draining:
                description: While it is cordoned, finished applications are removed
                  too, so that their names are free when it goes down.
                nullable: true
                type: boolean
              namespaces:
                description: The namespaces whose runs it takes. All by default.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                type: array
              weight:
                description: Its share of the runs, 1 by default. With 0 it takes
                  only those that name it.
                format: int64
                maximum: 1000
                minimum: 0
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SparkTarget
        type: object
    served: true
    storage: true

---
# Source: sparkgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - sparkapplications.sparkoperator.k8s.io
      - scheduledsparkapplications.sparkoperator.k8s.io
      - sparkapplications.spark.apache.org
      - sparkclusters.spark.apache.org
      - workloads.kueue.x-k8s.io
    verbs: [get, list, watch]
  # Its UID tells one cluster from another.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [sparkgate.dev]
    resources: [sparkslots, sparkscheduleslots]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [sparkgate.dev]
    resources: [sparkruns]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [sparkgate.dev]
    resources: [sparkmanifests]
    verbs: [get, create, delete]
  - apiGroups: [sparkgate.dev]
    resources: [sparkprofiles]
    verbs: [get, list, watch]
  - apiGroups: [sparkgate.dev]
    resources: [sparkqueues]
    verbs: [get, list, watch, patch]
  - apiGroups: [sparkgate.dev]
    resources: [sparkprofiles/status, sparkqueues/status]
    verbs: [patch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [spark.apache.org]
    resources: [sparkapplications, sparkclusters]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications]
    verbs: [get, list, create, update, delete]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications/status]
    verbs: [patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  # What a predecessor can leave in its successor's way.
  - apiGroups: [""]
    resources: [services, configmaps]
    verbs: [get, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, delete]
---
# Source: sparkgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "sparkgate"
subjects:
  - kind: ServiceAccount
    name: "sparkgate"
    namespace: "sparkgate"
---
# Source: sparkgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "sparkgate-lease"
  namespace: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sparkgate]
    verbs: [get, update]
  # RBAC cannot narrow a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Home has no SparkTarget until it is first cordoned.
  - apiGroups: [sparkgate.dev]
    resources: [sparktargets]
    verbs: [get, list, watch, patch, create]
---
# Source: sparkgate/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "sparkgate-lease"
  namespace: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "sparkgate-lease"
subjects:
  - kind: ServiceAccount
    name: "sparkgate"
    namespace: "sparkgate"

---
# Source: sparkgate/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: "sparkgate"
  namespace: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/component: server
  ports:
    - name: http
      port: 8080
      targetPort: 8080
      appProtocol: http2

---
# Source: sparkgate/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "sparkgate"
  namespace: "sparkgate"
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: sparkgate
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: sparkgate
        app.kubernetes.io/name: sparkgate
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: "sparkgate"
      terminationGracePeriodSeconds: 45
      # A Service named sparkgate would otherwise add variables that begin like the server's own.
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: "kubernetes.io/hostname"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: sparkgate
              app.kubernetes.io/component: server
        - topologyKey: "topology.kubernetes.io/zone"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: sparkgate
              app.kubernetes.io/component: server
      containers:
        - name: server
          image: "sparkgate:0.2.0"
          imagePullPolicy: IfNotPresent
          command: [sparkgate-server]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          args:
            - --listen=0.0.0.0:8080
            - --lease-namespace=sparkgate
            - --shutdown-delay=5s
            - --log-format=json
            - --auth=kubernetes
            - --auth-cache=10s
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 2
          # The port opens only after a first check of the cluster, which takes up to five seconds.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 4Gi

---
# Source: sparkgate/templates/flow-schema.yaml
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: sparkgate-lease
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 200
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            namespace: "sparkgate"
            name: "sparkgate"
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]

---
# Source: sparkgate/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sparkgate-deletes
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: ["*"], resources: [pods, services, configmaps]}
      - {operations: [DELETE], apiGroups: [networking.k8s.io], apiVersions: ["*"], resources: [ingresses]}
      - {operations: [DELETE], apiGroups: [apps], apiVersions: ["*"], resources: [statefulsets]}
      - {operations: [DELETE], apiGroups: [scheduling.volcano.sh], apiVersions: ["*"], resources: [podgroups]}
  matchConditions:
    - name: by-the-gateway
      expression: request.userInfo.username == 'system:serviceaccount:sparkgate:sparkgate'
  variables:
    - name: hasApplicationLabel
      expression: >-
        ['sparkoperator.k8s.io/app-name', 'spark.operator/spark-app-name', 'spark.operator/spark-cluster-name']
        .exists(label, oldObject.metadata.?labels[label].hasValue())
    - name: isOwnedByApplication
      expression: >-
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.kind + '.' + owner.apiVersion.split('/')[0] in
        ['SparkApplication.sparkoperator.k8s.io', 'SparkApplication.spark.apache.org', 'SparkCluster.spark.apache.org'])
    # A SparkCluster's StatefulSet can lose its owner, and would still bring the pods back.
    - name: makesPodsOfRun
      expression: >-
        request.resource.resource == 'statefulsets' &&
        dyn(oldObject).spec.template.metadata.?labels['sparkgate.dev/run-id'].hasValue()
  validations:
    - expression: variables.hasApplicationLabel || variables.isOwnedByApplication || variables.makesPodsOfRun
      message: sparkgate may delete only what belongs to a Spark application
      reason: Forbidden
---
# Source: sparkgate/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sparkgate-deletes
  labels:
    app.kubernetes.io/name: sparkgate
    app.kubernetes.io/instance: "sparkgate"
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: sparkgate-deletes
  validationActions: [Deny, Audit]
