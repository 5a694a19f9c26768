<?xml version="1.0"?>
<!-- Pipelines book their time in etl. Whatever they leave idle, adhoc may borrow. -->
<configuration>
  <property>
    <name>yarn.scheduler.capacity.root.queues</name>
    <value>etl,adhoc</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.etl.capacity</name>
    <value>60</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.etl.reservable</name>
    <value>true</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.adhoc.capacity</name>
    <value>40</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.adhoc.user-limit-factor</name>
    <value>3</value>
  </property>
</configuration>
