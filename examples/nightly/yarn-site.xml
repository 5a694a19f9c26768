<?xml version="1.0"?>
<!-- Without preemption, a reservation waits for borrowed room to come back by itself. -->
<configuration>
  <property>
    <name>yarn.resourcemanager.reservation-system.enable</name>
    <value>true</value>
  </property>
  <property>
    <name>yarn.resourcemanager.scheduler.monitor.enable</name>
    <value>true</value>
  </property>
</configuration>
