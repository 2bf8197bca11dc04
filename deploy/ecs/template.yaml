AWSTemplateFormatVersion: "2010-09-09"
Description: A Laravel application on Fargate, with Horizon scaled by laravel-queue-exporter.

Parameters:
  AppName:
    Type: String
    MinLength: 1
    Description: APP_NAME of every container. Laravel derives its Redis and cache prefixes from it.
  AppImage:
    Type: String
    Description: The application's image. Its default command serves HTTP.
  ExporterImage:
    Type: String
  RepositoryArns:
    Type: CommaDelimitedList
    Description: The ECR repositories of the two images.
  AppEnvironmentFileArn:
    Type: String
    AllowedPattern: ^arn:[a-z-]+:s3:::[^/]+/.+\.env$
    Description: A .env file in S3 with the application's settings that are no secret.
  AppSecretArn:
    Type: String
    Description: A Secrets Manager secret, as JSON with APP_KEY, DB_PASSWORD and REDIS_PASSWORD.
  ExporterSecretArn:
    Type: String
    Description: A Secrets Manager secret whose whole text is the Redis URL of a read-only user.
  ExporterDatabaseSecretArn:
    Type: String
    Default: ""
    Description: A secret whose whole text is the database URL of a read-only user, for failed jobs and for pauses in a database cache.
  RedisPrefix:
    Type: String
    Default: ""
    Description: The application's Redis key prefix. Needed only if other applications share the Redis.
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Private subnets with a route to AWS's APIs.
  SecurityGroups:
    Type: List<AWS::EC2::SecurityGroup::Id>
  TargetGroupArn:
    Type: String
    Default: ""
    Description: A load balancer's target group of type ip, for the web service.
  WebPort: {Type: Number, Default: 8080}
  WebTasks: {Type: Number, Default: 2, MinValue: 0}
  Queues:
    Type: String
    Default: default
    AllowedPattern: ^[^'\n]+$
    Description: Horizon's queues, highest priority first, such as high,default.
  TargetWait: {Type: String, Default: 5m, AllowedPattern: "^([0-9]+[hms])+$", Description: Jobs should start within this.}
  WorkersPerTask: {Type: Number, Default: 4, MinValue: 1, Description: Horizon's maxProcesses.}
  MinTasks: {Type: Number, Default: 0, MinValue: 0}
  MaxTasks: {Type: Number, Default: 20, MinValue: 1}
  PeakMinTasks: {Type: Number, Default: 0, MinValue: 0, Description: The floor during a known peak. 0 for no peak.}
  PeakStart: {Type: String, Default: "cron(50 8 ? * MON-FRI *)"}
  PeakEnd: {Type: String, Default: "cron(0 11 ? * MON-FRI *)"}
  PeakTimezone: {Type: String, Default: UTC}
  AlarmTopicArn: {Type: String, Default: "", Description: An SNS topic to tell when the exporter is silent.}

Conditions:
  HasDatabaseSecret: !Not [!Equals [!Ref ExporterDatabaseSecretArn, ""]]
  HasRedisPrefix: !Not [!Equals [!Ref RedisPrefix, ""]]
  HasTargetGroup: !Not [!Equals [!Ref TargetGroupArn, ""]]
  HasPeak: !Not [!Equals [!Ref PeakMinTasks, "0"]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Resources:
  Cluster:
    Type: AWS::ECS::Cluster
    Properties:
      # Both scaling policies read their task counts from Container Insights.
      ClusterSettings: [{Name: containerInsights, Value: enabled}]

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Retain # they say why a stack rolled back
    UpdateReplacePolicy: Retain
    Properties: {RetentionInDays: 30}

  WebTask:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Sub ${AWS::StackName}-web
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "512"
      Memory: "1024"
      ExecutionRoleArn: !GetAtt AppExecutionRole.Arn
      TaskRoleArn: !GetAtt AppRole.Arn
      ContainerDefinitions:
        - Name: web
          Image: !Ref AppImage
          PortMappings: [{ContainerPort: !Ref WebPort}]
          EnvironmentFiles: [{Type: s3, Value: !Ref AppEnvironmentFileArn}]
          Environment:
            - {Name: APP_NAME, Value: !Ref AppName}
          Secrets:
            - {Name: APP_KEY, ValueFrom: !Sub "${AppSecretArn}:APP_KEY::"}
            - {Name: DB_PASSWORD, ValueFrom: !Sub "${AppSecretArn}:DB_PASSWORD::"}
            - {Name: REDIS_PASSWORD, ValueFrom: !Sub "${AppSecretArn}:REDIS_PASSWORD::"}
          LogConfiguration:
            LogDriver: awslogs
            Options: {awslogs-group: !Ref Logs, awslogs-region: !Ref "AWS::Region", awslogs-stream-prefix: web}

  WebService:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref WebTask
      LaunchType: FARGATE
      NetworkConfiguration:
        AwsvpcConfiguration: {Subnets: !Ref Subnets, SecurityGroups: !Ref SecurityGroups}
      DesiredCount: !Ref WebTasks
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}
      LoadBalancers: !If
        - HasTargetGroup
        - [{TargetGroupArn: !Ref TargetGroupArn, ContainerName: web, ContainerPort: !Ref WebPort}]
        - !Ref AWS::NoValue

  HorizonTask:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Sub ${AWS::StackName}-horizon
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "1024"
      Memory: "2048"
      ExecutionRoleArn: !GetAtt AppExecutionRole.Arn
      TaskRoleArn: !GetAtt HorizonRole.Arn
      ContainerDefinitions:
        - Name: horizon
          Image: !Ref AppImage
          # No shell in between, so that SIGTERM reaches PHP.
          EntryPoint: [php]
          Command: [artisan, horizon]
          # The most that Fargate allows. A longer job needs ProtectTask.php.
          StopTimeout: 120
          EnvironmentFiles: [{Type: s3, Value: !Ref AppEnvironmentFileArn}]
          Environment:
            - {Name: APP_NAME, Value: !Ref AppName}
          Secrets:
            - {Name: APP_KEY, ValueFrom: !Sub "${AppSecretArn}:APP_KEY::"}
            - {Name: DB_PASSWORD, ValueFrom: !Sub "${AppSecretArn}:DB_PASSWORD::"}
            - {Name: REDIS_PASSWORD, ValueFrom: !Sub "${AppSecretArn}:REDIS_PASSWORD::"}
          LogConfiguration:
            LogDriver: awslogs
            Options: {awslogs-group: !Ref Logs, awslogs-region: !Ref "AWS::Region", awslogs-stream-prefix: horizon}

  HorizonService:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref HorizonTask
      LaunchType: FARGATE
      NetworkConfiguration:
        AwsvpcConfiguration: {Subnets: !Ref Subnets, SecurityGroups: !Ref SecurityGroups}
      # No DesiredCount: a stack update would undo the autoscaler's count.
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}

  SchedulerTask:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Sub ${AWS::StackName}-scheduler
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "256"
      Memory: "512"
      ExecutionRoleArn: !GetAtt AppExecutionRole.Arn
      TaskRoleArn: !GetAtt AppRole.Arn
      ContainerDefinitions:
        - Name: scheduler
          Image: !Ref AppImage
          EntryPoint: [php]
          Command: [artisan, "schedule:work"]
          LinuxParameters: {InitProcessEnabled: true}
          EnvironmentFiles: [{Type: s3, Value: !Ref AppEnvironmentFileArn}]
          Environment:
            - {Name: APP_NAME, Value: !Ref AppName}
          Secrets:
            - {Name: APP_KEY, ValueFrom: !Sub "${AppSecretArn}:APP_KEY::"}
            - {Name: DB_PASSWORD, ValueFrom: !Sub "${AppSecretArn}:DB_PASSWORD::"}
            - {Name: REDIS_PASSWORD, ValueFrom: !Sub "${AppSecretArn}:REDIS_PASSWORD::"}
          LogConfiguration:
            LogDriver: awslogs
            Options: {awslogs-group: !Ref Logs, awslogs-region: !Ref "AWS::Region", awslogs-stream-prefix: scheduler}

  SchedulerService:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref SchedulerTask
      LaunchType: FARGATE
      NetworkConfiguration:
        AwsvpcConfiguration: {Subnets: !Ref Subnets, SecurityGroups: !Ref SecurityGroups}
      # Never two, even in a deployment: each would run every scheduled command.
      DesiredCount: 1
      AvailabilityZoneRebalancing: DISABLED
      DeploymentConfiguration:
        MinimumHealthyPercent: 0
        MaximumPercent: 100
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}

  ExporterTask:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Sub ${AWS::StackName}-exporter
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "256"
      Memory: "512"
      ExecutionRoleArn: !GetAtt ExporterExecutionRole.Arn
      TaskRoleArn: !GetAtt ExporterRole.Arn
      ContainerDefinitions:
        - Name: exporter
          Image: !Ref ExporterImage
          ReadonlyRootFilesystem: true
          LinuxParameters: {Capabilities: {Drop: [ALL]}}
          Command:
            - serve
            - --driver=redis
            - --cloudwatch.namespace=LaravelQueue
            - !Sub --cloudwatch.dimension=Stack=${AWS::StackName}
            # startupTime is a minute for the alarm, and one for the task.
            - !Sub |
              --config.yaml=pools:
                horizon:
                  queues: '${Queues}'
                  targetWait: ${TargetWait}
                  workersPerReplica: ${WorkersPerTask}
                  startupTime: 2m
          # For the cache store that holds queue:pause, the prefixes and retry_after.
          EnvironmentFiles: [{Type: s3, Value: !Ref AppEnvironmentFileArn}]
          Environment:
            - {Name: APP_NAME, Value: !Ref AppName}
            # The database is reached only through ExporterDatabaseSecretArn, never as the application's user.
            - {Name: DB_CONNECTION, Value: "null"}
            - {Name: DB_HOST, Value: "null"}
            - !If [HasRedisPrefix, {Name: LARAVEL_QUEUE_EXPORTER_REDIS_PREFIX, Value: !Ref RedisPrefix}, !Ref "AWS::NoValue"]
          Secrets:
            - {Name: LARAVEL_QUEUE_EXPORTER_REDIS_URL, ValueFrom: !Ref ExporterSecretArn}
            - !If [HasDatabaseSecret, {Name: LARAVEL_QUEUE_EXPORTER_DATABASE_URL, ValueFrom: !Ref ExporterDatabaseSecretArn}, !Ref "AWS::NoValue"]
          LogConfiguration:
            LogDriver: awslogs
            Options: {awslogs-group: !Ref Logs, awslogs-region: !Ref "AWS::Region", awslogs-stream-prefix: exporter}

  ExporterService:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref ExporterTask
      LaunchType: FARGATE
      NetworkConfiguration:
        AwsvpcConfiguration: {Subnets: !Ref Subnets, SecurityGroups: !Ref SecurityGroups}
      # A service of its own, since Horizon's may have no task to publish from.
      DesiredCount: 1
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}

  HorizonScaling:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      ServiceNamespace: ecs
      ScalableDimension: ecs:service:DesiredCount
      ResourceId: !Sub service/${Cluster}/${HorizonService.Name}
      MinCapacity: !Ref MinTasks
      MaxCapacity: !Ref MaxTasks
      ScheduledActions: !If
        - HasPeak
        - - ScheduledActionName: peak-start
            Schedule: !Ref PeakStart
            Timezone: !Ref PeakTimezone
            ScalableTargetAction: {MinCapacity: !Ref PeakMinTasks}
          - ScheduledActionName: peak-end
            Schedule: !Ref PeakEnd
            Timezone: !Ref PeakTimezone
            ScalableTargetAction: {MinCapacity: !Ref MinTasks}
        - !Ref AWS::NoValue

  TrackingPolicy:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Properties:
      PolicyName: needed-over-running
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref HorizonScaling
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 1
        ScaleOutCooldown: 120
        ScaleInCooldown: 60
        CustomizedMetricSpecification:
          Metrics:
            - Id: needed
              ReturnData: false
              MetricStat:
                Stat: Maximum
                Metric:
                  Namespace: LaravelQueue
                  MetricName: ReplicasNeeded
                  Dimensions: [{Name: Pool, Value: horizon}, {Name: Stack, Value: !Ref "AWS::StackName"}]
            - Id: running
              ReturnData: false
              MetricStat:
                Stat: Average
                Metric:
                  Namespace: ECS/ContainerInsights
                  MetricName: RunningTaskCount
                  Dimensions: [{Name: ClusterName, Value: !Ref Cluster}, {Name: ServiceName, Value: !GetAtt HorizonService.Name}]
            # The count comes late, and may stop at zero tasks. The sum has a point wherever needed has.
            - Id: tasks
              ReturnData: false
              Expression: FILL(running, REPEAT) + 0 * needed
            # A bare division would read a silent exporter as 0, and remove every task.
            - Id: load
              ReturnData: true
              Expression: IF(needed > 0, IF(tasks > 0, needed / tasks, 2), 0)

  # Target tracking waits for three points. This acts on one, and only ever adds tasks.
  BurstAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Horizon needs over one and a half times the tasks that it has.
      AlarmActions: [!Ref BurstPolicy]
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      Metrics:
        - Id: needed
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 60
            Metric:
              Namespace: LaravelQueue
              MetricName: ReplicasNeeded
              Dimensions: [{Name: Pool, Value: horizon}, {Name: Stack, Value: !Ref "AWS::StackName"}]
        - Id: desired
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 60
            Metric:
              Namespace: ECS/ContainerInsights
              MetricName: DesiredTaskCount
              Dimensions: [{Name: ClusterName, Value: !Ref Cluster}, {Name: ServiceName, Value: !GetAtt HorizonService.Name}]
        - Id: tasks
          ReturnData: false
          Expression: FILL(desired, REPEAT)
        - Id: shortfall
          ReturnData: true
          Expression: IF(needed > 1.5 * tasks, needed - tasks, 0)

  BurstPolicy:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Properties:
      PolicyName: burst
      PolicyType: StepScaling
      ScalingTargetId: !Ref HorizonScaling
      StepScalingPolicyConfiguration:
        AdjustmentType: ChangeInCapacity
        MetricAggregationType: Maximum
        Cooldown: 180 # until Container Insights shows the tasks that were added
        # Bounds count from the threshold of 1. No step adds more than the shortfall.
        StepAdjustments:
          - {MetricIntervalLowerBound: 0, MetricIntervalUpperBound: 1, ScalingAdjustment: 1}
          - {MetricIntervalLowerBound: 1, MetricIntervalUpperBound: 3, ScalingAdjustment: 2}
          - {MetricIntervalLowerBound: 3, MetricIntervalUpperBound: 7, ScalingAdjustment: 4}
          - {MetricIntervalLowerBound: 7, MetricIntervalUpperBound: 15, ScalingAdjustment: 8}
          - {MetricIntervalLowerBound: 15, MetricIntervalUpperBound: 31, ScalingAdjustment: 16}
          - {MetricIntervalLowerBound: 31, ScalingAdjustment: 32}

  SilenceAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The exporter is down or cannot read Redis, so Horizon does not scale.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref "AWS::NoValue"]
      Namespace: LaravelQueue
      MetricName: ReplicasNeeded
      Dimensions: [{Name: Pool, Value: horizon}, {Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: SampleCount
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching

  AppExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "ecr:GetAuthorizationToken", Resource: "*"} # takes no resource
              - {Effect: Allow, Action: ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"], Resource: !Ref RepositoryArns}
              - {Effect: Allow, Action: ["logs:CreateLogStream", "logs:PutLogEvents"], Resource: !GetAtt Logs.Arn}
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref AppSecretArn}
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Ref AppEnvironmentFileArn}
              - {Effect: Allow, Action: "s3:GetBucketLocation", Resource: !Select [0, !Split [/, !Ref AppEnvironmentFileArn]]}

  ExporterExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "ecr:GetAuthorizationToken", Resource: "*"} # takes no resource
              - {Effect: Allow, Action: ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"], Resource: !Ref RepositoryArns}
              - {Effect: Allow, Action: ["logs:CreateLogStream", "logs:PutLogEvents"], Resource: !GetAtt Logs.Arn}
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref ExporterSecretArn}
              - !If [HasDatabaseSecret, {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref ExporterDatabaseSecretArn}, !Ref "AWS::NoValue"]
              - {Effect: Allow, Action: "s3:GetObject", Resource: !Ref AppEnvironmentFileArn}
              - {Effect: Allow, Action: "s3:GetBucketLocation", Resource: !Select [0, !Split [/, !Ref AppEnvironmentFileArn]]}

  # Add what the application itself needs, such as S3 or SES, here and to HorizonRole.
  AppRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}

  HorizonRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: protect-task
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["ecs:GetTaskProtection", "ecs:UpdateTaskProtection"]
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/${Cluster}/*

  ExporterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: publish
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: cloudwatch:PutMetricData
                Resource: "*" # takes no resource
                Condition: {StringEquals: {"cloudwatch:namespace": LaravelQueue}}

Outputs:
  Cluster: {Value: !Ref Cluster}
  HorizonService: {Value: !GetAtt HorizonService.Name}
  LogGroup: {Value: !Ref Logs}
